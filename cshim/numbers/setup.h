/* Starts the checks of `--nans` and `--uninitialized`. */
#ifndef MPIDBG_NUMBERS_SETUP_H
#define MPIDBG_NUMBERS_SETUP_H

/* Before main() and before any thread, which inherits its traps. Does nothing unless the process
 * looks like a rank. */
void numbers_prepare_early(void);

/* Once the state file can take sites. */
void numbers_init(void);

#endif
