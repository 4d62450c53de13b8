/* Which heap blocks may hold a buffer in flight: a counting filter, by which free() clears nearly
 * every block with two loads. Any thread may read it; writers hold the lock. */
#ifndef MPIDBG_HEAP_INFLIGHT_FILTER_H
#define MPIDBG_HEAP_INFLIGHT_FILTER_H

#include "heap/region.h"

enum { LOAN_ANYWHERE, LOAN_OFF_HEAP, FIRST_BLOCK_LOAN, BLOCK_LOANS = 4096 };

#pragma GCC visibility push(hidden)
extern uint32_t loans[FIRST_BLOCK_LOAN + BLOCK_LOANS];
#pragma GCC visibility pop

static inline unsigned loan_of_block(uintptr_t start) {
  return FIRST_BLOCK_LOAN + (start >> 4 ^ start >> 16) % BLOCK_LOANS;
}

/* For a buffer that starts in the region and ends at `high`. */
static inline unsigned loan_of(const struct region *region, int64_t high) {
  if (high > region->high)
    return LOAN_ANYWHERE;
  return region->kind == REGION_HEAP ? loan_of_block(region->low) : LOAN_OFF_HEAP;
}

static inline bool block_may_be_lent(const void *start) {
  return __atomic_load_n(&loans[loan_of_block((uintptr_t)start)], __ATOMIC_RELAXED) |
         __atomic_load_n(&loans[LOAN_ANYWHERE], __ATOMIC_RELAXED);
}

#endif
