/* A write to a fence (see heap/fence.h) is an overrun, and so is one behind a tail. A write to the
 * tail itself is single-stepped. A wide store may start there and reach past it, which then shows
 * in the red zone. So does a read() that brings too much.
 *
 * All of these are for the thread's signal handler, without the lock. */
#ifndef MPIDBG_WATCH_FENCE_FAULT_H
#define MPIDBG_WATCH_FENCE_FAULT_H

#include "signals/context.h"

/* False for a fault that is on neither a fence nor a tail. */
bool fence_fault_claim(const siginfo_t *info, ucontext_t *context);

/* The thread is about to make this call. `is_stepped`: the next function will hear of its end. */
void fence_fault_before_call(int number, const int64_t arguments[6], bool is_stepped);

/* At the end of any step. */
void fence_fault_end_step(ucontext_t *context);

/* A handler of the program's comes between the fault and the step, and may never return. */
void fence_fault_forget_step(void);

#endif
