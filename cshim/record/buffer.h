/* The buffers of calls, and the table of those of requests. Callers hold the lock.
 *
 * A buffer's record is written while its request's `sequence` is odd, and stays as it is until the
 * request is released. gdb reads it from a stopped rank, to watch the buffer. */
#ifndef MPIDBG_RECORD_BUFFER_H
#define MPIDBG_RECORD_BUFFER_H

#include "base/range_index.h"
#include "base/ranges.h"
#include "base/witness.h"
#include "base/words.h"
#include "mpi/call.h"
#include "record/area.h"
#include "stack/frame_lifetime.h"
#include "types/datatype.h"
#include "types/footprint.h"

/* Some of the memory that a call hands to MPI. */
struct buffer_argument {
  uintptr_t address;
  int64_t count;
  uint32_t datatype; /* an index */
  uint8_t role;
  /* From level `check` up: */
  bool on_stack, on_heap;
  bool is_dense;
  bool plain;             /* it can be read without a second thought */
  bool faulty;            /* it has had its finding */
  bool oversized;         /* a receive that overruns its block only if the message is long */
  uint16_t inflight_slot; /* see heap/inflight_filter.h */
  int64_t limit;          /* the end of the block that it overruns */
  struct range bounds;    /* of its bytes; 0 if it has none */
};

/* See record/clearance.h. */
struct clearance {
  struct witness memory; /* without a word, there is none */
  struct area *area;
  struct range bounds;
  uint8_t role;
  bool on_stack;
};

struct buffer_private {
  uint32_t link;
  uint32_t index;
  struct buffer_private *next; /* of its request */
  uint32_t claimed;            /* 0 if it is not; else as record/active_buffers.c has it */
  uint32_t watch_slot;         /* one more than its place among the watched buffers */
  bool summed;                 /* `sum` is its checksum, from the start of the send */
  uint64_t sum;
  int64_t piece_bytes;  /* of each operation that it stands for, or 0: see joined_operations.h */
  uint32_t *counted_in; /* while it is claimed */
  struct buffer_argument argument;
  struct scope scope;
  struct clearance clearance;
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

/* At level `record`, a plain message's buffer is listed only when a debugger asks to watch it. */
static inline bool call_implies_buffer(unsigned traits) {
  return level < MPIDBG_LEVEL_CHECK && !(traits & CALL_SENDS) != !(traits & CALL_RECEIVES);
}

static inline struct buffer_argument *call_buffers(void) { return self.call_buffers.data; }

void buffers_init(void);

/* Returns the first of a list, which the next takes. */
struct buffer_private *buffers_create(uint32_t request, const struct buffer_argument *buffers,
                                      uint32_t count, const struct trace *trace);
void buffers_destroy(struct buffer_private *first);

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
  if (UNLIKELY(!argument->is_dense))
    return argument_footprint(argument, footprint);
  footprint_set_dense(footprint, argument->bounds.low,
                      argument->bounds.high - argument->bounds.low);
  return true;
}

#endif
