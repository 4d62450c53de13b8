/* The table of channels (see contract/counts.h). Callers hold the lock, and have begun a change.
 *
 * A reader of a running rank may trust that each ordinal up to `latest` has been counted, though
 * its counter may have been folded since. */
#ifndef MPIDBG_RECORD_CHANNEL_H
#define MPIDBG_RECORD_CHANNEL_H

#include "base/state_file.h"

struct channel_private {
  uint32_t link;
  uint32_t counters;
  uint32_t comm;   /* an index, which may have a newer communicator by now */
  uint32_t thread; /* that first used it; 0 before that */
};

#pragma GCC visibility push(hidden)
extern struct pool channel_pool;
#pragma GCC visibility pop

static inline struct mpidbg_channel *channel_at(uint32_t index) {
  return (struct mpidbg_channel *)channel_pool.records + index;
}

static inline struct channel_private *channel_private(uint32_t index) {
  return (struct channel_private *)channel_pool.privates + index;
}

/* A reader that has seen an ordinal finds it in the counters. */
static inline void channel_publish(struct mpidbg_channel *channel, int64_t ordinal) {
  atomic_thread_fence(memory_order_release);
  channel->latest = ordinal;
}

void channels_init(uint32_t capacity);

/* For a new counter. 0 if there is no room. */
uint32_t channel_hold(enum mpidbg_counter_kind kind, uint32_t comm, int peer, int tag);

/* With its last counter, a channel of messages leaves its count in a sketch. */
void channel_drop(uint32_t index);

#endif
