/* A fault on a protected page is a violation, or else an access to a neighbour of a buffer. For
 * that, the page is opened for a single step of the thread.
 *
 * Both of these are for the dispatcher, and return false for a signal that is not ours. */
#ifndef MPIDBG_WATCH_FAULT_H
#define MPIDBG_WATCH_FAULT_H

#include "signals/context.h"

bool fault_claim(const siginfo_t *info, ucontext_t *context);
bool fault_claim_end_of_step(const siginfo_t *info, ucontext_t *context);

#endif
