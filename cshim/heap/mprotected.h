/* The pages that the program has made other than ordinary with mprotect(). Any thread may do that,
 * also in a signal handler, so the marks take no lock. A mark is set before the page is protected,
 * and cleared after it is ordinary again. So during a change, a reader errs on the side of care. */
#ifndef MPIDBG_HEAP_MPROTECTED_H
#define MPIDBG_HEAP_MPROTECTED_H

#include "base/ranges.h"

#pragma GCC visibility push(hidden)
extern atomic_bool mprotect_was_called;
#pragma GCC visibility pop

/* False for arguments that mprotect() would refuse, or that lie beyond what is marked. */
bool mprotected_can_note(const void *address, size_t bytes);
void mprotected_note(struct range pages, int protection);

bool mprotected_none_in(int64_t low, int64_t high);

/* Whether no page of [low, high) is protected. Under the lock. */
static inline bool pages_are_ordinary(int64_t low, int64_t high) {
  return LIKELY(!atomic_load_explicit(&mprotect_was_called, memory_order_relaxed)) ||
         mprotected_none_in(low, high);
}

#endif
