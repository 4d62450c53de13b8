#include "record/counter.h"

#include "calls.h"
#include "comms/comm.h"
#include "mpi/events.h"
#include "record/sketch.h"
#include "stack/site.h"
#include "types/signature.h"

#include <stdlib.h>

enum {
  CAPACITY = 1 << 20,
  WARM = 4096, /* counters that may be folded, and are not yet; a few more for each rank */
  WARM_PER_RANK = 4,
  /* A line has a counter for what is folded of it, and more for some of its stacks and signatures.
   */
  LINES = 4096,
  VARIANTS = 4096,
  VARIANTS_PER_LINE = 128,
  VOUCHED_VARIANTS = 4, /* which a line gets even when the others have used up theirs */
  /* The first counter of each of those is never folded: most bugs are on a line that is rare. */
  KEPT = 2048,
  EXACT_DOUBTS = 1024,
};

struct pool counter_pool;

static struct map by_key;
static uint32_t oldest, newest, warm; /* a queue */
static uint32_t lines, variants, kept, doubts;

void counters_init(void) {
  pool_init(&counter_pool, MPIDBG_TABLE_COUNTERS, sizeof(struct mpidbg_counter),
            sizeof(struct counter_private), CAPACITY);
  channels_init(CAPACITY);
}

static uint64_t hash_of(const struct counter_key *key) {
  uint64_t words[sizeof *key / sizeof(uint64_t)];
  memcpy(words, key, sizeof words);
  return hash_words(words, COUNT_OF(words));
}

static bool has_key(uint32_t index, const void *key) {
  return !memcmp(&counter_private(index)->key, key, sizeof(struct counter_key));
}

static uint32_t look_up(const struct counter_key *key) {
  return map_find(&by_key, hash_of(key), has_key, key);
}

static __attribute__((noinline, flatten)) uint32_t add(const struct counter_key *key, uint32_t comm,
                                                       uint32_t channel) {
  uint32_t index = pool_take(&counter_pool);
  if (!index || !map_add(&by_key, hash_of(key), index)) {
    note_gap(MPIDBG_GAP_TALLIES);
    return 0;
  }
  *counter_private(index) = (struct counter_private){.key = *key};
  signature_hold(key->signature);
  struct mpidbg_counter *counter = counter_at(index);
  record_begin(&counter->sequence);
  *counter = (struct mpidbg_counter){
      .sequence = counter->sequence,
      .kind = key->kind,
      .flags = key->flags,
      .call = key->call,
      .site = key->site,
      .signature = key->signature,
      .signature_hash = signature_hash(key->signature),
      .identity = key->identity,
      .comm = key->identity ? comm_at(comm)->id : 0,
      .comm_size = key->identity ? comm_at(comm)->size + comm_at(comm)->remote_size : 0,
      .channel = channel,
      .family = CALL_FAMILIES[key->call],
      .cause = key->cause,
      .peer = key->peer,
      .tag = key->tag,
      .least_bytes = INT64_MAX,
  };
  record_end(&counter->sequence);
  header->novelty++;
  return index;
}

static void release(uint32_t index) {
  struct counter_private *own = counter_private(index);
  struct mpidbg_counter *counter = counter_at(index);
  map_remove(&by_key, hash_of(&own->key), index);
  record_begin(&counter->sequence);
  counter->kind = MPIDBG_COUNTER_UNUSED;
  record_end(&counter->sequence);
  signature_drop(counter->signature);
  pool_give(&counter_pool, index);
}

/* The counters of its epochs, locks and groups go with it. */
SUBSCRIBER(counter, on_comm_retired)(uint32_t comm) {
  for (uint32_t index = comm_private(comm)->first_counter, next; index; index = next) {
    next = counter_private(index)->link;
    release(index);
  }
}

static __attribute__((noinline)) uint32_t add_line(struct counter_key variant, bool *is_rare) {
  uint32_t index;
  struct counter_key whole = variant;
  whole.site = site_line(variant.site);
  whole.signature = 0;
  whole.bytes = -1; /* which sets it apart from a variant */
  if (!(index = look_up(&whole)) && lines == LINES) {
    whole.site = 0;
    return (index = look_up(&whole)) ? index : add(&whole, 0, 0);
  }
  lines += !index;
  if (!index && !(index = add(&whole, 0, 0)))
    return 0;
  uint16_t *own = &counter_private(index)->variants;
  *is_rare = *own < VOUCHED_VARIANTS;
  if (!*is_rare && (*own >= VARIANTS_PER_LINE || variants >= VARIANTS))
    return index;
  ++*own;
  variants++;
  return add(&variant, 0, 0);
}

/* The counter that sums up what is folded of this key's line. It is for the key's very stack and
 * signature while there is room, then for any, and at last for any line. */
static uint32_t line_of(const struct counter_key *key, bool *is_rare) {
  struct counter_key variant = {
      .tag = key->kind == MPIDBG_COUNTER_COLLECTIVE ? key->tag : 0,
      .site = key->site,
      .signature = key->signature,
      .call = key->call,
      .kind = key->kind,
      .flags = MPIDBG_COUNTER_FOLDED,
  };
  uint32_t index = look_up(&variant);
  return LIKELY(index) ? index : add_line(variant, is_rare);
}

static uint64_t common_divisor(uint64_t one, uint64_t other) {
  return other ? common_divisor(other, one % other) : one;
}

static void add_to_line(struct mpidbg_counter *line, const struct mpidbg_counter *counter) {
  bool is_collective = counter->kind == MPIDBG_COUNTER_COLLECTIVE;
  int64_t first = is_collective ? counter->first : counter->tag;
  int64_t last = is_collective ? counter->last : counter->tag;
  bool is_first = line->least_bytes == INT64_MAX;
  line->identity = is_first || line->identity == counter->identity ? counter->identity : 0;
  line->peer = is_first || line->peer == counter->peer ? counter->peer : -1;
  if (!is_first && line->tag_stride != 1)
    line->tag_stride = common_divisor(llabs(first - line->first), line->tag_stride);
  line->first = is_first ? first : MIN(line->first, first);
  line->last = is_first ? last : MAX(line->last, last);
  line->comm = counter->comm;
  line->flags |= counter->flags;
  line->count += counter->count;
  line->balance += counter->balance;
  line->least_bytes = MIN(line->least_bytes, counter->least_bytes);
  line->most_bytes = MAX(line->most_bytes, counter->most_bytes);
}

/* Each member is compared with the next, as if it had sent it these calls. */
static __attribute__((noinline)) void sketch_collectives(const struct mpidbg_counter *counter) {
  const struct mpidbg_channel *channel = channel_at(counter->channel);
  if (channel->next_member == header->rank)
    return;
  uint64_t step =
      (uint64_t)counter->family << 40 | (uint64_t)counter->tag << 32 | (uint32_t)counter->peer;
  int64_t bytes = counter->last_bytes;
  struct sketch_entry entry = {header->rank,
                               channel->next_member,
                               {counter->identity, step,
                                (bytes + 1) & ((INT64_C(1) << MPIDBG_KEY_BITS) - 1),
                                bytes ? counter->signature_hash : 0},
                               counter->ordinal_sum,
                               counter->count};
  sketch_add(MPIDBG_SKETCH_STEPS, SKETCH_FROM, &entry);
  entry.from = channel->previous_member;
  entry.to = header->rank;
  sketch_add(MPIDBG_SKETCH_STEPS, SKETCH_TO, &entry);
}

static void sketch_messages(const struct mpidbg_counter *counter) {
  bool sends = counter->kind == MPIDBG_COUNTER_SEND;
  sketch_add(MPIDBG_SKETCH_TYPES, sends ? SKETCH_FROM : SKETCH_TO,
             &(struct sketch_entry){sends ? header->rank : counter->peer,
                                    sends ? counter->peer : header->rank,
                                    {counter->signature_hash},
                                    sketch_number(counter->count),
                                    counter->count});
}

static void fold(uint32_t index) {
  const struct mpidbg_counter *counter = counter_at(index);
  uint32_t channel = counter->channel;
  channel_at(channel)->folded = MAX(channel_at(channel)->folded, counter->last);
  if (counter->kind == MPIDBG_COUNTER_COLLECTIVE)
    sketch_collectives(counter);
  else
    sketch_messages(counter);
  if (counter->count > 0 && counter_private(index)->line)
    add_to_line(counter_at(counter_private(index)->line), counter);
  release(index);
  channel_drop(channel);
}

static void enqueue(uint32_t index) {
  counter_private(index)->link = 0;
  *(oldest ? &counter_private(newest)->link : &oldest) = index;
  newest = index;
}

/* Folds the oldest counter that has counted nothing since it was last spared. */
static void make_room(void) {
  while (warm >= WARM + WARM_PER_RANK * (uint32_t)header->size) {
    uint32_t index = oldest;
    struct counter_private *own = counter_private(index);
    oldest = own->link;
    if (own->count_before == counter_at(index)->count) {
      fold(index);
      warm--;
    } else {
      own->count_before = counter_at(index)->count;
      enqueue(index);
    }
  }
}

static uint32_t add_on_channel(const struct counter_key *key, uint32_t comm) {
  make_room();
  bool is_message = key->kind != MPIDBG_COUNTER_COLLECTIVE;
  uint32_t channel =
      channel_hold(key->kind, comm, is_message ? key->peer : 0, is_message ? key->tag : 0);
  if (!channel) {
    note_gap(MPIDBG_GAP_TALLIES);
    return 0;
  }
  uint32_t index = add(key, comm, channel);
  if (!index)
    return 0;
  bool is_rare = false;
  uint32_t before = variants;
  counter_private(index)->line = line_of(key, &is_rare);
  if (variants > before && kept < (is_rare ? KEPT : KEPT / 2)) {
    kept++;
  } else {
    counter_private(index)->count_before = 1; /* one that is used once needs no second look */
    enqueue(index);
    warm++;
  }
  return index;
}

/* Doubts last for ever, so past a limit they stand for all communicators and tags. */
static RARE uint32_t add_doubt(struct counter_key key, uint32_t comm) {
  if (doubts < EXACT_DOUBTS) {
    doubts++;
    return add(&key, comm, 0);
  }
  key.identity = key.tag = 0;
  key.site = key.call = 0;
  key.flags = MPIDBG_COUNTER_ANY_TAG;
  uint32_t index = look_up(&key);
  return index ? index : add(&key, comm, 0);
}

__attribute__((noinline, flatten)) uint32_t counter_find(const struct counter_key *key,
                                                         uint32_t comm) {
  uint32_t index = look_up(key);
  if (index)
    return index;
  if (key->kind <= MPIDBG_COUNTER_COLLECTIVE)
    return add_on_channel(key, comm);
  if (key->cause)
    return add_doubt(*key, comm);
  if ((index = add(key, comm, 0))) {
    counter_private(index)->link = comm_private(comm)->first_counter;
    comm_private(comm)->first_counter = index;
  }
  return index;
}
