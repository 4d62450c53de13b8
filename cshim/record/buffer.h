/* The buffers of requests, and the claims that active ones have on memory. Callers hold the lock.
 *
 * Claims are kept from level `check` up. Below that, see call_implies_buffer().
 */
#ifndef MPIDBG_RECORD_BUFFER_H
#define MPIDBG_RECORD_BUFFER_H

#include "base/words.h"
#include "record/active_buffers.h"
#include "record/call.h"
#include "stack/frame_lifetime.h"
#include "types/datatype.h"

struct buffer_private {
  uint32_t link;
  bool claimed;
  bool summed;
  uint32_t watch_slot; /* one more than its place among the watched buffers */
  uint64_t sum;
  struct buffer_argument argument;
  struct scope scope;
  struct span span;
};

#pragma GCC visibility push(hidden)
extern struct pool buffer_pool;
#pragma GCC visibility pop

static inline struct mpidbg_buffer *buffer_at(uint32_t index) {
  return (struct mpidbg_buffer *)buffer_pool.records + index;
}

static inline struct buffer_private *buffer_private(uint32_t index) {
  return (struct buffer_private *)buffer_pool.privates + index;
}

void buffers_init(void);

/* Returns the first of a list, which the next two take. */
uint32_t buffers_create(uint32_t request, const struct buffer_argument *buffers, uint32_t count,
                        const struct trace *trace);
void buffers_unclaim(uint32_t first);
void buffers_destroy(uint32_t first);

void buffer_claim(uint32_t index, const struct footprint *footprint);
void buffer_unclaim(uint32_t index);
void buffer_mark_faulty(uint32_t index);

/* Its wait was left by a jump out of an error handler, so nothing is known of it any more. */
bool buffer_is_abandoned(uint32_t index);

/* False if there are no bytes to speak of. */
static inline bool argument_footprint(const struct buffer_argument *argument,
                                      struct footprint *footprint) {
  const struct mpidbg_datatype *datatype = datatype_at(argument->datatype);
  if (LIKELY(datatype_private(argument->datatype)->dense))
    return footprint_init_dense(footprint, argument->address, argument->count, datatype->extent);
  return footprint_init(footprint, argument->address, argument->count, datatype->extent,
                        words_at(datatype->runs), datatype->run_count);
}

static inline bool buffer_footprint(uint32_t index, struct footprint *footprint) {
  const struct buffer_argument *argument = &buffer_private(index)->argument;
  if (UNLIKELY(!argument->plain || !datatype_private(argument->datatype)->dense))
    return argument_footprint(argument, footprint);
  /* A plain one has had its bounds checked. */
  footprint_set_dense(footprint, argument->address,
                      argument->count * datatype_at(argument->datatype)->extent);
  return true;
}

#endif
