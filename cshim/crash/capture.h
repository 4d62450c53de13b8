/* Looks at a thread that has crashed, from within. Anything that it follows may be damaged, so a
 * fault of its own ends just one step of it.
 *
 * Only the first thread to crash comes here. A step that fails leaves its part of the record zero
 * or partly filled, and the reader gets the record only after the last step.
 */
#ifndef MPIDBG_CRASH_CAPTURE_H
#define MPIDBG_CRASH_CAPTURE_H

#include "signals/context.h"

void capture_init(void);

/* Once, with SIGSEGV and SIGBUS open. For an exit() there is a message in place of the context, and
 * si_addr is where it was called from. */
void capture_crash(struct mpidbg_crash *crash, const siginfo_t *info, ucontext_t *context,
                   const char *message);

/* Does not return if the fault is one that capture_crash() has caused. */
void capture_recover(const siginfo_t *info);

bool capture_is_in_abort(const ucontext_t *context);

/* Whether libc has found the heap or the stack damaged, which no program recovers from. */
bool capture_libc_found_corruption(void);

#endif
