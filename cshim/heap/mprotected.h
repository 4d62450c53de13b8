/* The pages that the program has made other than ordinary with mprotect(). Any thread may do that,
 * also in a signal handler, so the marks take no lock. */
#ifndef MPIDBG_HEAP_MPROTECTED_H
#define MPIDBG_HEAP_MPROTECTED_H

#include "base/shim.h"

#pragma GCC visibility push(hidden)
extern atomic_bool protection_was_used;
#pragma GCC visibility pop

bool protection_spares(int64_t low, int64_t high);

/* Whether no page of [low, high) is protected. Under the lock. */
static inline bool protection_is_unaltered(int64_t low, int64_t high) {
  return LIKELY(!atomic_load_explicit(&protection_was_used, memory_order_relaxed)) ||
         protection_spares(low, high);
}

#endif
