/* Handles floating-point exceptions. The instruction runs again as a single step, with its
 * exceptions masked, so it gives its usual result and flags. A NaN among its results then gets its
 * mark. The program hears only of the traps that it has turned on itself. */
#ifndef MPIDBG_NUMBERS_TRAPS_H
#define MPIDBG_NUMBERS_TRAPS_H

/* Does nothing where the processor cannot trap. */
void traps_init(void);

#endif
