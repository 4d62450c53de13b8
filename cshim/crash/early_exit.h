/* Notes where a rank exits before it has called MPI_Finalize. */
#ifndef MPIDBG_CRASH_EARLY_EXIT_H
#define MPIDBG_CRASH_EARLY_EXIT_H

/* Once, as MPI starts. */
void early_exit_init(void);

#endif
