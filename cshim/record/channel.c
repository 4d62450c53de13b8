#include "record/channel.h"

#include "comms/comm.h"
#include "record/sketch.h"

struct pool channel_pool;

static struct map by_key;

void channels_init(uint32_t capacity) {
  pool_init(&channel_pool, MPIDBG_TABLE_CHANNELS, sizeof(struct mpidbg_channel),
            sizeof(struct channel_private), capacity);
}

static uint64_t hash_of(const struct mpidbg_channel *key) {
  return hash_mix(key->identity + key->kind, (uint64_t)key->peer << 32 | (uint32_t)key->tag);
}

static bool has_key(uint32_t index, const void *sought) {
  const struct mpidbg_channel *channel = channel_at(index), *key = sought;
  return channel->identity == key->identity && channel->kind == key->kind &&
         channel->peer == key->peer && channel->tag == key->tag;
}

/* Takes up where an earlier channel with this key may have left off. */
static void resume(struct mpidbg_channel *channel, uint32_t index) {
  const struct mpidbg_comm *comm = comm_at(index);
  const struct comm_private *own = comm_private(index);
  if (channel->kind == MPIDBG_COUNTER_COLLECTIVE) {
    channel->base = (int64_t)comm->collectives;
    channel->previous_member = own->previous_member;
    channel->next_member = own->next_member;
  } else if (comm->first_folded_tag <= channel->tag && channel->tag <= comm->last_folded_tag) {
    channel->base = own->folded_ordinal + 1;
    channel->last_posted = own->folded_posted;
    channel->unordered = header->tables[MPIDBG_TABLE_THREADS].used > 2 && header->thread_multiple;
  }
  channel->latest = channel->folded = channel->base;
}

uint32_t channel_hold(enum mpidbg_counter_kind kind, uint32_t comm, int peer, int tag) {
  struct mpidbg_channel fresh = {
      .kind = kind, .identity = comm_at(comm)->identity, .peer = peer, .tag = tag};
  uint32_t index = map_find(&by_key, hash_of(&fresh), has_key, &fresh);
  if (!index) {
    if (!(index = pool_take(&channel_pool)) || !map_add(&by_key, hash_of(&fresh), index))
      return 0;
    resume(&fresh, comm);
    struct mpidbg_channel *channel = channel_at(index);
    record_begin(&channel->sequence);
    fresh.sequence = channel->sequence;
    *channel = fresh;
    record_end(&channel->sequence);
    *channel_private(index) = (struct channel_private){.comm = comm};
  }
  channel_private(index)->counters++;
  return index;
}

static void fold(const struct mpidbg_channel *channel, uint32_t comm) {
  bool sends = channel->kind == MPIDBG_COUNTER_SEND;
  int64_t count = channel->latest - channel->base;
  sketch_add(MPIDBG_SKETCH_CHANNELS, sends ? SKETCH_FROM : SKETCH_TO,
             &(struct sketch_entry){sends ? header->rank : channel->peer,
                                    sends ? channel->peer : header->rank,
                                    {channel->identity, (uint32_t)channel->tag},
                                    sketch_number(count),
                                    count});
  struct mpidbg_comm *record = comm_at(comm);
  if (record->identity != channel->identity)
    return;
  struct comm_private *own = comm_private(comm);
  record->first_folded_tag = MIN(record->first_folded_tag, channel->tag);
  record->last_folded_tag = MAX(record->last_folded_tag, channel->tag);
  own->folded_ordinal = MAX(own->folded_ordinal, channel->latest);
  own->folded_posted = MAX(own->folded_posted, channel->last_posted);
}

void channel_drop(uint32_t index) {
  if (--channel_private(index)->counters)
    return;
  struct mpidbg_channel *channel = channel_at(index);
  if (channel->kind != MPIDBG_COUNTER_COLLECTIVE)
    fold(channel, channel_private(index)->comm);
  map_remove(&by_key, hash_of(channel), index);
  record_begin(&channel->sequence);
  channel->kind = MPIDBG_COUNTER_UNUSED;
  record_end(&channel->sequence);
  pool_give(&channel_pool, index);
}
