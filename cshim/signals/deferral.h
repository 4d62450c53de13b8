/* Marks code of ours that the program's handlers must not interrupt.
 *
 * Their signals are not blocked, or the kernel would give them to another thread. The dispatcher
 * finds the mark, and leaves such a signal pending for this thread. Faults are never deferred.
 */
#ifndef MPIDBG_SIGNALS_DEFERRAL_H
#define MPIDBG_SIGNALS_DEFERRAL_H

#include "signals/sigset.h"

/* glibc keeps this signal for itself, so only we ever block it alone. That is the mark. */
#define DEFERRAL_MARK SIGNAL_BIT(32)

/* Defers until the mask that this returns is set again. */
static inline uint64_t deferral_mark(void) { return sigmask_change(SIG_BLOCK, DEFERRAL_MARK); }

/* The same without a system call, unless a signal does come in between. Not to be nested. */
void deferral_begin(void);
void deferral_end(void);

/* For the dispatcher. If true, it must block the signal in the interrupted code and send it again.
 */
bool deferral_takes(int number, uint64_t interrupted_mask);

#endif
