/* Whether two buffers have a byte in common. Callers hold the lock. */
#ifndef MPIDBG_CHECK_SHARED_BYTES_H
#define MPIDBG_CHECK_SHARED_BYTES_H

#include "record/buffer.h"

enum { STEPS_FOR_BUFFERS = 16 }; /* to compare two, in the steps of types/footprint.h */

struct overlap_search {
  const struct buffer_argument *argument;
  const struct footprint *footprint;
  int64_t byte; /* a shared one, once buffers_meet() has returned true */
};

bool buffers_meet(struct overlap_search *search, const struct buffer_argument *other);

#endif
