/* Looks at a traced thread's system call before it runs, and spares the pages that it needs. */
#ifndef MPIDBG_WATCH_TRACED_CALLS_H
#define MPIDBG_WATCH_TRACED_CALLS_H

#include "signals/context.h"

/* For the dispatcher. False for a SIGSYS that is not ours. */
bool traced_call_claim(const siginfo_t *info, ucontext_t *context);

#endif
