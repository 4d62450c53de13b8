/* The check behind free() and realloc(): is a buffer in that block still in flight? */
#ifndef MPIDBG_RELEASE_H
#define MPIDBG_RELEASE_H

#include "buffer.h"
#include "loans.h"

/* Whether release_check() could find anything, from any thread and in any process. */
static inline bool release_matters(const void *block) {
  return UNLIKELY(block_may_be_lent(block)) && recording && !self.locked &&
         (!self.call || self.freeing);
}

void release_check(enum mpidbg_finding_kind kind, const void *block, size_t bytes, void *pc);

#endif
