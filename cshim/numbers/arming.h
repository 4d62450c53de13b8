/* When a thread's floating-point exceptions trap. A trap takes microseconds, so a thread that has
 * too many pauses them, until its next MPI call or until a timer says that it can afford them. */
#ifndef MPIDBG_NUMBERS_ARMING_H
#define MPIDBG_NUMBERS_ARMING_H

#include "numbers/fpu.h"

/* The exceptions that the options ask for, if the processor can trap. */
unsigned arming_wanted(void);

/* For the calling thread and those that it starts. */
void arming_start(void);

/* At each MPI call. */
void arming_renew(void);

/* Whether the process may have had one of these exceptions without a trap. */
bool arming_has_missed(unsigned exceptions);

/* The rest are for signal handlers on x86-64. */

/* For a trap or a step that began then. */
void arming_spend(int64_t began);

/* Whether the thread must do without the trap that it has just had. Exceptions that are rare so far
 * have half of the budget to themselves. */
bool arming_is_exhausted(bool is_frequent);

void arming_pause(ucontext_t *context, unsigned exceptions);

/* True for the timer's signal. It renews the traps unless `is_busy`, and else comes again. */
bool arming_claim_timer(const siginfo_t *info, ucontext_t *context, bool is_busy);

#endif
