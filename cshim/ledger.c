#include "ledger.h"

#include "calls.h"
#include "comm.h"
#include "datatype.h"
#include "request.h"
#include "status.h"

/* As the table fills, new tallies first lose their tags and sizes, and then their communicators. */
enum { CAPACITY = 1 << 18, EXACT_UNTIL = 1 << 13, SEPARATE_UNTIL = 3 << 12 };

enum { RECENT_BITS = 10 };

struct tally_private {
  uint32_t link;
  uint32_t channel; /* the first tally of its communicator, peer and tag, which has the next two */
  uint64_t messages;
  uint64_t last_posted;
};

/* Where the latest messages were counted, by what their calls know without looking anything up. */
static struct recent {
  uint64_t hash;
  struct mpidbg_tally *tally;
  struct tally_private *channel;
  uint32_t index;
} recents[1 << RECENT_BITS];

static struct pool pool;
static struct map by_key;

static struct mpidbg_tally *tally_at(uint32_t index) {
  return (struct mpidbg_tally *)pool.records + index;
}

static struct tally_private *tally_private(uint32_t index) {
  return (struct tally_private *)pool.privates + index;
}

void ledger_init(void) {
  pool_init(&pool, MPIDBG_TABLE_TALLIES, sizeof(struct mpidbg_tally), sizeof(struct tally_private),
            CAPACITY);
}

bool ledger_is_crowded(void) { return pool.table->used > SEPARATE_UNTIL; }

/* What tells one tally from another. */
struct key {
  uint64_t comm;
  int64_t bytes;
  int32_t peer, tag;
  uint32_t site, signature;
  uint16_t call;
  uint8_t kind, flags;
};

static inline uint64_t channel_hash(const struct key *key) {
  uint64_t envelope = (uint64_t)(uint32_t)key->peer << 32 | (uint32_t)key->tag;
  return hash_mix(key->comm * 0xff51afd7ed558ccdU + (key->kind << 8 | key->flags), envelope);
}

static inline uint64_t key_hash(const struct key *key) {
  uint64_t origin = (uint64_t)key->site << 42 ^ (uint64_t)key->call << 28 ^ key->signature;
  return hash_mix(channel_hash(key) + key->bytes, origin) | 1;
}

static uint32_t add(const struct key *key, uint32_t comm) {
  uint32_t index = pool_extend(&pool, 1);
  uint64_t channel = channel_hash(key) & ~UINT64_C(1);
  uint32_t first = map_get(&by_key, channel);
  if (!index || !map_put(&by_key, key_hash(key), index) ||
      (!first && !map_put(&by_key, channel, index))) {
    note_gap(MPIDBG_GAP_TALLIES);
    return 0;
  }
  tally_private(index)->channel = first ? first : index;
  struct mpidbg_tally *tally = tally_at(index);
  record_begin(&tally->sequence);
  *tally = (struct mpidbg_tally){
      .sequence = tally->sequence,
      .kind = key->kind,
      .flags = key->flags,
      .call = key->call,
      .site = key->site,
      .signature = key->signature,
      .identity = key->comm,
      .comm = key->comm ? comm_at(comm)->id : 0,
      .comm_size = comm_at(comm)->size + comm_at(comm)->remote_size,
      .peer = key->peer,
      .tag = key->tag,
      .least_bytes = INT64_MAX,
  };
  record_end(&tally->sequence);
  return index;
}

static __attribute__((noinline)) uint32_t find_slowly(struct key key, uint32_t comm) {
  if (pool.table->used > EXACT_UNTIL) {
    bool is_message = key.kind == MPIDBG_TALLY_SEND || key.kind == MPIDBG_TALLY_RECV ||
                      key.kind == MPIDBG_TALLY_LOST;
    key.flags |= is_message ? MPIDBG_TALLY_ANY_TAG : 0;
    key.tag = is_message ? 0 : key.tag;
    key.bytes = -1;
  }
  uint32_t index = map_get(&by_key, key_hash(&key));
  return index ? index : add(&key, comm);
}

static inline uint32_t find(struct key key, uint32_t comm) {
  key.comm = comm_at(comm)->identity;
  if (UNLIKELY(comm_private(comm)->shares_tallies)) {
    key.comm = 0;
    key.flags |= MPIDBG_TALLY_ANY_COMM;
  }
  uint32_t index = map_get(&by_key, key_hash(&key));
  return LIKELY(index) ? index : find_slowly(key, comm);
}

static inline void count(struct mpidbg_tally *tally, uint64_t ordinal, int64_t bytes) {
  if (UNLIKELY(!tally->count))
    tally->first = ordinal;
  tally->last = ordinal;
  tally->ordinal_sum += ordinal;
  if (bytes != tally->last_bytes || !tally->count) {
    tally->least_bytes = MIN(tally->least_bytes, bytes);
    tally->most_bytes = MAX(tally->most_bytes, bytes);
    tally->last_bytes = bytes;
  }
  tally->count++;
}

/* A message of no bytes matches any datatype. */
static uint32_t signature_of(uint32_t datatype, int64_t bytes) {
  return bytes > 0 && datatype ? datatype_at(id_index(datatype))->signature : 0;
}

static uint32_t known_comm(const struct mpidbg_arguments *arguments) {
  uint32_t comm = id_index(arguments->comm);
  return comm && comm_at(comm)->identity ? comm : 0;
}

static __attribute__((noinline)) bool remember(struct recent *recent, uint64_t hash,
                                               const struct key *key, uint32_t comm) {
  struct key worlds = *key;
  worlds.peer = comm_at(comm)->identity ? comm_world_rank(comm, key->peer) : -1;
  uint32_t index = worlds.peer >= 0 ? find(worlds, comm) : 0;
  if (index)
    *recent =
        (struct recent){hash, tally_at(index), tally_private(tally_private(index)->channel), index};
  return index;
}

/* The key's peer is a rank of the communicator. NULL if the message has no tally. */
static inline const struct recent *count_message(struct key key, uint32_t comm_id, int64_t bytes) {
  uint32_t comm = id_index(comm_id);
  if (UNLIKELY(!comm))
    return NULL;
  uint64_t envelope = (uint64_t)(uint32_t)key.peer << 32 | (uint32_t)key.tag;
  uint64_t origin =
      (uint64_t)key.site << 42 ^ (uint64_t)(2 * key.call + (key.kind & 1)) << 28 ^ key.signature;
  uint64_t hash = hash_mix(hash_mix(comm_at(comm)->identity + comm_id, origin), envelope) | 1;
  struct recent *recent = &recents[hash >> (64 - RECENT_BITS)];
  if (UNLIKELY(recent->hash != hash) && !remember(recent, hash,
                                                  &(struct key){.kind = key.kind,
                                                                .peer = key.peer,
                                                                .tag = key.tag,
                                                                .site = key.site,
                                                                .call = key.call,
                                                                .signature = key.signature},
                                                  comm))
    return NULL;
  count(recent->tally, ++recent->channel->messages, bytes);
  /* Threads may reach MPI in another order than they passed through here. */
  if (UNLIKELY(header->tables[MPIDBG_TABLE_THREADS].used > 2))
    recent->tally->flags |= MPIDBG_TALLY_UNORDERED;
  return recent;
}

void ledger_send(struct mpidbg_arguments *arguments, uint32_t site, unsigned call) {
  const struct mpidbg_operand *data = &arguments->send;
  struct key key = {
      .kind = MPIDBG_TALLY_SEND, .peer = data->peer, .tag = data->tag, .site = site, .call = call};
  key.signature = signature_of(data->datatype, data->bytes);
  const struct recent *counted = count_message(key, arguments->comm, data->bytes);
  arguments->ordinal = counted ? counted->tally->last : 0;
  arguments->tally = counted ? counted->index : 0;
}

void ledger_take_back_send(const struct mpidbg_arguments *arguments) {
  if (!arguments->tally)
    return;
  tally_at(arguments->tally)->count--;
  tally_at(arguments->tally)->flags |= MPIDBG_TALLY_UNORDERED;
  tally_private(tally_private(arguments->tally)->channel)->messages--;
}

void ledger_receive(const struct mpidbg_arguments *arguments, uint32_t site, unsigned call,
                    uint64_t posted, const MPI_Status *status, bool whole) {
  if (!(arguments->recv.has & MPIDBG_HAS_TAG) || arguments->recv.peer == MPI_PROC_NULL ||
      status_is_cancelled(status))
    return;
  int64_t bytes = status_bytes(status);
  struct key key = {.kind = MPIDBG_TALLY_RECV,
                    .peer = status->MPI_SOURCE,
                    .tag = status->MPI_TAG,
                    .site = site,
                    .call = call};
  key.signature = whole ? signature_of(arguments->recv.datatype, bytes) : 0;
  const struct recent *counted = count_message(key, arguments->comm, bytes);
  if (!counted)
    return;
  /* A blocking receive comes after every request so far, and before the next. */
  uint64_t place = posted ? 2 * posted : 2 * requests_posted() + 1;
  struct tally_private *channel = counted->channel;
  if (UNLIKELY(place < channel->last_posted || comm_private(id_index(arguments->comm))->probed))
    counted->tally->flags |= MPIDBG_TALLY_UNORDERED;
  channel->last_posted = MAX(channel->last_posted, place);
}

void ledger_received(const struct call *call, const MPI_Status *status) {
  const struct mpidbg_call *record = call->record;
  state_lock();
  ledger_receive(&record->arguments, record->site, record->call, 0, status, true);
  state_unlock();
}

RARE void ledger_lose_receive(const struct mpidbg_arguments *arguments, uint32_t site,
                              unsigned call) {
  uint32_t comm = known_comm(arguments);
  if (!comm || arguments->recv.peer == MPI_PROC_NULL)
    return;
  struct key key = {.kind = MPIDBG_TALLY_LOST, .site = site, .call = call};
  key.peer = comm_world_rank(comm, arguments->recv.peer);
  key.tag = arguments->recv.tag;
  key.flags = key.tag == MPI_ANY_TAG ? MPIDBG_TALLY_ANY_TAG : 0;
  uint32_t index = find(key, comm);
  if (index)
    tally_at(index)->count++;
}

void ledger_collective(struct call *call) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  uint32_t comm = known_comm(arguments);
  if (!comm)
    return;
  bool is_inter = comm_at(comm)->kind == MPIDBG_COMM_INTER;
  struct share share = is_inter ? (struct share){0} : call->share;
  struct key key = {
      .kind = MPIDBG_TALLY_COLLECTIVE,
      .bytes = share.bytes,
      .peer = arguments->has_root && !is_inter ? arguments->root : -1,
      .tag = is_inter ? 0 : (int32_t)arguments->op,
      .site = call->record->site,
      .signature = signature_of(share.datatype, share.bytes + share.has_blocks),
      .call = call->record->call,
  };
  arguments->ordinal = ++comm_at(comm)->collectives;
  if (!(arguments->tally = find(key, comm)))
    return;
  struct mpidbg_tally *tally = tally_at(arguments->tally);
  tally->flags |= share.bytes < 0 ? MPIDBG_TALLY_UNSIZED : 0;
  tally->size_sum += hash_mix(arguments->ordinal << 32, share.bytes);
  tally->balance += share.balance * (2 * arguments->ordinal + 1);
  tally->surplus += share.surplus;
  tally->surplus_pair += share.surplus_pair;
  tally->surplus_check += share.surplus_check;
  count(tally, arguments->ordinal, share.bytes);
}

RARE void ledger_doubt(uint32_t comm, enum mpidbg_tally_kind kind) {
  uint32_t index = comm && comm_at(comm)->identity ? find((struct key){.kind = kind}, comm) : 0;
  if (index && !tally_at(index)->count++ && self.call)
    tally_at(index)->site = self.call->record->site;
}

struct mpidbg_tally *ledger_peer_tally(const struct call *call, enum mpidbg_tally_kind kind,
                                       int world_rank) {
  uint32_t comm = known_comm(&call->record->arguments);
  bool separate = comm && !comm_private(comm)->shares_tallies && world_rank >= 0;
  uint32_t index = separate ? find((struct key){.kind = kind, .peer = world_rank}, comm) : 0;
  if (!index) {
    ledger_doubt(comm, MPIDBG_TALLY_DOUBTED_MESSAGES);
    return NULL;
  }
  tally_at(index)->site = call->record->site;
  return tally_at(index);
}

/* A callback that ends in a tail call leaves MPI as the caller. */
static bool runs_attribute_callbacks(unsigned id) {
  return id == CALL_Comm_free || id == CALL_Comm_disconnect || id == CALL_Comm_dup ||
         id == CALL_Comm_dup_with_info || id == CALL_Comm_idup || id == CALL_Type_free;
}

RARE void ledger_note_nested(const struct call *call, unsigned id, uint64_t comm_key,
                             enum mpidbg_tally_kind doubt) {
  bool is_mpis = (int64_t)call->pc >= mpi.code.low && (int64_t)call->pc < mpi.code.high &&
                 !(self.call && runs_attribute_callbacks(self.call->record->call));
  /* Another tool passes the program's call on under its other name. */
  if (self.locked || is_mpis || (self.call && self.call->record->call == id))
    return;
  state_lock();
  ledger_doubt(comm_find(comm_key), doubt);
  state_unlock();
}
