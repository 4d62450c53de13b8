/* Sees the numbers that the program prints or writes, which is how most reach the end of the run.
 * Nothing is exported for that, so a job without the options pays nothing. */
#ifndef MPIDBG_NUMBERS_OUTPUT_H
#define MPIDBG_NUMBERS_OUTPUT_H

void output_init(void);

#endif
