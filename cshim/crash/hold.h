/* Holds a process that has crashed until `mpidbg run` has looked at it.
 *
 * The first thread to crash writes a struct mpidbg_crash to a file, which gets its name only when
 * it is whole. The other threads are frozen meanwhile. The reader lets the process go by renaming
 * the file, or by ending. Nothing here takes a lock or uses the heap.
 */
#ifndef MPIDBG_CRASH_HOLD_H
#define MPIDBG_CRASH_HOLD_H

#include "signals/context.h"

void hold_init(void);

/* Returns when the process may go on to its end. The arguments are those of capture_crash(). */
void hold_process(const siginfo_t *info, ucontext_t *context, const char *message);

/* Calls `wait` with the other threads frozen, since destructors have freed what they work on.
 * Does nothing if they cannot be frozen. */
void hold_at_exit(void (*wait)(void));

bool hold_has_begun(void);

/* Whether this signal is the one that freezes the thread. If so, call the second. */
bool hold_is_freezing(const siginfo_t *info);
void hold_freeze_thread(void);

/* Does not return if another thread has crashed, so that the exit status is that of the crash. */
void hold_yield_to_crash(void);

#endif
