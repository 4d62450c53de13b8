/* The check behind free() and realloc(): is a buffer in that block still in flight? */
#ifndef MPIDBG_CHECK_FREED_BUFFER_H
#define MPIDBG_CHECK_FREED_BUFFER_H

#include "heap/inflight_filter.h"
#include "record/buffer.h"

/* Whether release_check() could find anything, from any thread and in any process. */
static inline bool release_matters(const void *block) {
  return UNLIKELY(inflight_may_be_in(block)) && recording && !self.locked &&
         (!self.call || self.freeing);
}

void release_check(enum mpidbg_observation_kind kind, const void *block, size_t bytes, void *pc);

#endif
