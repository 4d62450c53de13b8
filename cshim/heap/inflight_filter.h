/* Which heap blocks may hold a buffer in flight: a counting filter, by which free() clears nearly
 * every block with two loads. Any thread may read it; writers hold the lock.
 *
 * A buffer is counted before the call that posts it returns. So a count of 0 is certain for any
 * free() that the program orders after that call. Any other count only means that it is worth a
 * look.
 */
#ifndef MPIDBG_HEAP_INFLIGHT_FILTER_H
#define MPIDBG_HEAP_INFLIGHT_FILTER_H

#include "heap/region.h"

enum { INFLIGHT_ANYWHERE, INFLIGHT_OFF_HEAP, INFLIGHT_FIRST_BLOCK, INFLIGHT_BLOCK_SLOTS = 4096 };

#pragma GCC visibility push(hidden)
extern uint32_t inflight_counts[INFLIGHT_FIRST_BLOCK + INFLIGHT_BLOCK_SLOTS];
#pragma GCC visibility pop

static inline unsigned inflight_slot_of_block(uintptr_t start) {
  return INFLIGHT_FIRST_BLOCK + (start >> 4 ^ start >> 16) % INFLIGHT_BLOCK_SLOTS;
}

/* For a buffer that starts in the region and ends at `high`. */
static inline unsigned inflight_slot(const struct region *region, int64_t high) {
  if (high > region->high)
    return INFLIGHT_ANYWHERE;
  return region->kind == REGION_HEAP ? inflight_slot_of_block(region->low) : INFLIGHT_OFF_HEAP;
}

static inline bool inflight_may_be_in(const void *start) {
  return __atomic_load_n(&inflight_counts[inflight_slot_of_block((uintptr_t)start)],
                         __ATOMIC_RELAXED) |
         __atomic_load_n(&inflight_counts[INFLIGHT_ANYWHERE], __ATOMIC_RELAXED);
}

#endif
