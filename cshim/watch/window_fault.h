/* Logs the load or store that has faulted in the rank's own part of a window.
 *
 * How threads order each other is not known, so an access counts as made when it is seen. To see
 * that of one thread beside another's MPI call, each waits a little for the other at first. That
 * changes only their timing, and what falls into such a wait is certainly unordered. */
#ifndef MPIDBG_WATCH_WINDOW_FAULT_H
#define MPIDBG_WATCH_WINDOW_FAULT_H

#include "signals/context.h"

/* With the lock. False if the instruction is new: call the next, and let it fault again. */
bool window_fault_log(int64_t address, const ucontext_t *context);

/* Without the lock. */
void window_fault_learn(int64_t address, const ucontext_t *context);

/* Before an MPI call lifts the protections. Without the lock. */
void window_fault_await_others(void);

/* In a new thread, whose maker has lifted them. Without the lock. */
void window_fault_await_maker(void);

#endif
