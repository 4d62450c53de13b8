/* The table of counters, which keeps its size by folding those that have gone cold. Callers hold
 * the lock, and have begun a change.
 *
 * A reader of a running rank may trust a counter's key while `sequence` is even, and its `first`
 * once `count` is positive. Totals hold only between two changes. See contract/counts.h. */
#ifndef MPIDBG_RECORD_COUNTER_H
#define MPIDBG_RECORD_COUNTER_H

#include "record/channel.h"
#include "types/datatype.h"

/* What tells one counter from another. It has no padding. */
struct counter_key {
  uint64_t identity;
  int64_t bytes; /* of a collective */
  int32_t peer, tag;
  uint32_t site, signature;
  uint16_t call, cause;
  uint16_t kind, flags;
};

struct counter_private {
  uint32_t link;
  uint32_t line;        /* the counter that it will be folded into */
  uint16_t variants;    /* of a whole line's counter */
  int64_t count_before; /* when it was last spared */
  struct counter_key key;
};

#pragma GCC visibility push(hidden)
extern struct pool counter_pool;
#pragma GCC visibility pop

static inline struct mpidbg_counter *counter_at(uint32_t index) {
  return (struct mpidbg_counter *)counter_pool.records + index;
}

static inline struct counter_private *counter_private(uint32_t index) {
  return (struct counter_private *)counter_pool.privates + index;
}

void counters_init(void);

/* Makes it if need be, and may fold any other for that. 0 if there is no room. */
uint32_t counter_find(const struct counter_key *key, uint32_t comm);

/* Where a call was counted, for the next one like it. It starts zeroed. */
struct counter_memo {
  struct mpidbg_counter *counter;
  uint32_t sequence; /* the counter's, which moves on when that is folded */
  uint32_t index;
  int32_t peer, tag;     /* of a message, as the program names them */
  uint8_t length_class;  /* of a message: 1 if it is empty, else 2 */
  const bool *is_probed; /* see struct comm_private */
  struct mpidbg_channel *channel;
  struct channel_private *own;
};

static inline bool counter_memo_holds(const struct counter_memo *memo) {
  return memo->counter && memo->counter->sequence == memo->sequence;
}

static inline struct counter_memo counter_memo_of(uint32_t index) {
  struct mpidbg_counter *counter = counter_at(index);
  return (struct counter_memo){counter, counter->sequence, index,
                               .channel = channel_at(counter->channel),
                               .own = channel_private(counter->channel)};
}

/* Counts one call. A reader that sees the new count sees the rest too. */
static inline void counter_add(struct mpidbg_counter *counter, int64_t ordinal, int64_t bytes) {
  if (UNLIKELY(counter->count <= 0)) {
    counter->first_bytes = bytes;
    counter->first = ordinal;
  }
  if (bytes != counter->last_bytes || counter->count <= 0) {
    counter->least_bytes = MIN(counter->least_bytes, bytes);
    counter->most_bytes = MAX(counter->most_bytes, bytes);
    counter->last_bytes = bytes;
  }
  counter->last = ordinal;
  atomic_thread_fence(memory_order_release);
  counter->count++;
}

/* A message of no bytes matches any datatype. */
static inline uint32_t counter_signature(uint32_t datatype, int64_t bytes) {
  return bytes > 0 && datatype ? datatype_at(id_index(datatype))->signature : 0;
}

#endif
