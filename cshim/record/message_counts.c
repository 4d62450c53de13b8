#include "record/message_counts.h"

#include "calls.h"
#include "comms/comm.h"
#include "record/channel.h"
#include "record/counter.h"
#include "record/request.h"
#include "record/sketch.h"
#include "types/datatype.h"

enum { RECENT_BITS = 10 };

/* Where the latest messages were counted, by what their calls know without looking anything up. */
static struct recent {
  uint64_t identity; /* 0: none */
  uint64_t envelope; /* the peer as the program names it, and the tag */
  uint64_t origin;   /* the site and the signature */
  uint32_t form;     /* the call and the direction */
  uint32_t index;
  struct mpidbg_counter *counter;
  struct mpidbg_channel *channel;
  struct channel_private *own;
} __attribute__((aligned(64))) recents[1 << RECENT_BITS];

static RARE void doubt(struct counter_key key, uint32_t comm) {
  uint32_t index = counter_find(&key, comm);
  if (index && !counter_at(index)->count++ && !key.site && self.call)
    counter_at(index)->site = self.call->record->site;
}

static uint32_t known_comm(const struct mpidbg_arguments *arguments) {
  uint32_t comm = id_index(arguments->comm);
  return comm && comm_at(comm)->identity ? comm : 0;
}

/* Only after the call has succeeded would it be sure that the communicator is one at all. */
static RARE void note_uncounted(uint32_t comm, int64_t times) {
  struct counter_key key = {.kind = MPIDBG_COUNTER_UNCOUNTED,
                            .cause = comm ? MPIDBG_CAUSE_FOREIGN : MPIDBG_CAUSE_UNKNOWN};
  uint32_t index = counter_find(&key, 0);
  if (!index)
    return;
  if (!counter_at(index)->count && self.call)
    counter_at(index)->site = self.call->record->site;
  counter_at(index)->count += times;
}

static inline void count(struct mpidbg_counter *counter, int64_t ordinal, int64_t bytes) {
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

/* A reader that has seen an ordinal finds it in the counters. */
static inline void publish(struct mpidbg_channel *channel, int64_t ordinal) {
  atomic_thread_fence(memory_order_release);
  channel->latest = ordinal;
}

/* A message of no bytes matches any datatype. */
static uint32_t signature_of(uint32_t datatype, int64_t bytes) {
  return bytes > 0 && datatype ? datatype_at(id_index(datatype))->signature : 0;
}

/* The key's peer is a rank of the communicator. */
static __attribute__((noinline)) uint32_t find_message(struct counter_key key, uint32_t comm) {
  key.identity = comm_at(comm)->identity;
  key.peer = comm_world_rank(comm, key.peer);
  return key.peer >= 0 ? counter_find(&key, comm) : 0;
}

/* NULL if the message has no counter. */
static inline const struct recent *recent_for(struct counter_key key, uint32_t comm) {
  uint64_t identity = comm ? comm_at(comm)->identity : 0;
  if (UNLIKELY(!identity)) {
    note_uncounted(comm, 1);
    return NULL;
  }
  uint64_t envelope = (uint64_t)(uint32_t)key.peer << 32 | (uint32_t)key.tag;
  uint64_t origin = (uint64_t)key.site << 32 | key.signature;
  uint32_t form = (uint32_t)key.call << 16 | key.kind;
  struct recent *recent =
      &recents[hash_mix(identity + origin + form, envelope) >> (64 - RECENT_BITS)];
  if (LIKELY(recent->identity == identity && recent->envelope == envelope &&
             recent->origin == origin && recent->form == form))
    return recent;
  uint32_t index = find_message(key, comm);
  if (!index)
    return NULL;
  uint32_t channel = counter_at(index)->channel;
  *recent = (struct recent){identity,
                            envelope,
                            origin,
                            form,
                            index,
                            counter_at(index),
                            channel_at(channel),
                            channel_private(channel)};
  counter_private(index)->cached = &recent->identity;
  return recent;
}

static inline int64_t count_message(const struct recent *recent, uint32_t thread, int64_t bytes) {
  /* Threads may reach MPI in another order than they passed through here. */
  if (UNLIKELY(recent->own->thread != thread)) {
    recent->channel->unordered |= recent->own->thread && header->thread_multiple;
    recent->own->thread = thread;
  }
  int64_t ordinal = recent->channel->latest + 1;
  recent->counter->ordinal_sum += ordinal;
  count(recent->counter, ordinal, bytes);
  publish(recent->channel, ordinal);
  return ordinal;
}

static inline struct counter_key key_of_send(const struct mpidbg_operand *data, uint32_t site,
                                             unsigned call) {
  return (struct counter_key){.kind = MPIDBG_COUNTER_SEND,
                              .peer = data->peer,
                              .tag = data->tag,
                              .site = site,
                              .signature = signature_of(data->datatype, data->bytes),
                              .call = call};
}

void counts_add_send(struct mpidbg_arguments *arguments, uint32_t site, unsigned call) {
  const struct mpidbg_operand *data = &arguments->send;
  const struct recent *recent =
      data->peer == MPI_PROC_NULL
          ? NULL
          : recent_for(key_of_send(data, site, call), id_index(arguments->comm));
  arguments->ordinal = recent ? count_message(recent, self.index, data->bytes) : 0;
  arguments->counter = recent ? recent->index : 0;
}

RARE void counts_take_back_send(const struct mpidbg_arguments *arguments, uint32_t site,
                                unsigned call) {
  uint32_t comm = id_index(arguments->comm);
  if (!known_comm(arguments) && arguments->send.peer != MPI_PROC_NULL)
    note_uncounted(comm, -1);
  uint32_t index =
      arguments->counter ? find_message(key_of_send(&arguments->send, site, call), comm) : 0;
  if (!index)
    return;
  struct mpidbg_channel *channel = channel_at(counter_at(index)->channel);
  channel->unordered = true;
  counter_at(index)->count--;
  publish(channel, channel->latest - 1);
}

int64_t counts_add_receive(const struct mpidbg_arguments *arguments, struct receipt receipt) {
  if (!(arguments->recv.has & MPIDBG_HAS_TAG) || arguments->recv.peer == MPI_PROC_NULL)
    return 0;
  struct counter_key key = {.kind = MPIDBG_COUNTER_RECV,
                            .peer = receipt.source,
                            .tag = receipt.tag,
                            .site = receipt.site,
                            .signature = signature_of(arguments->recv.datatype, receipt.bytes),
                            .call = receipt.call};
  const struct recent *recent = recent_for(key, id_index(arguments->comm));
  if (!recent)
    return 0;
  /* A blocking receive comes after every request so far, and before the next. */
  uint64_t place = receipt.posted ? 2 * receipt.posted : 2 * requests_posted() + 1;
  struct mpidbg_channel *channel = recent->channel;
  if (UNLIKELY(place < channel->last_posted || comm_private(id_index(arguments->comm))->probed))
    channel->unordered = true;
  channel->last_posted = MAX(channel->last_posted, place);
  return count_message(recent, receipt.thread, receipt.bytes);
}

void counts_leave_receive(struct call *call, const MPI_Status *status) {
  const struct mpidbg_call *record = call->record;
  struct receipt receipt = {record->site,       record->call,    self.index,          0,
                            status->MPI_SOURCE, status->MPI_TAG, status_bytes(status)};
  change_begin();
  counts_add_receive(&record->arguments, receipt);
  call_leave(call, MPIDBG_CALL_RETURNED);
  change_end();
}

RARE void counts_doubt_message(const struct mpidbg_arguments *arguments, enum mpidbg_role role,
                               uint32_t site, enum mpidbg_cause cause) {
  const struct mpidbg_operand *data =
      role == MPIDBG_ROLE_SEND ? &arguments->send : &arguments->recv;
  uint32_t comm = known_comm(arguments);
  if (!comm || !(data->has & MPIDBG_HAS_TAG) || data->peer == MPI_PROC_NULL)
    return;
  doubt((struct counter_key){.identity = comm_at(comm)->identity,
                             .peer = comm_world_rank(comm, data->peer),
                             .tag = data->tag,
                             .site = site,
                             .cause = cause,
                             .kind = role == MPIDBG_ROLE_SEND ? MPIDBG_COUNTER_UNSENT
                                                              : MPIDBG_COUNTER_LOST,
                             .flags = data->tag == MPI_ANY_TAG ? MPIDBG_COUNTER_ANY_TAG : 0},
        comm);
}

static struct share share_on(const struct call *call) {
  return comm_at(call->comm)->kind == MPIDBG_COMM_INTER ? (struct share){0} : call->share;
}

/* `times` is 1, or -1 to take it back. */
static void add_share(struct mpidbg_counter *counter, const struct share *share, uint64_t ordinal,
                      int64_t times) {
  uint64_t hash = sketch_word(hash_strong(0, ordinal));
  counter->ordinal_sum = sketch_sum(counter->ordinal_sum, sketch_number(times * (int64_t)hash));
  counter->balance += times * share->balance * (hash | 1);
  counter->surplus += times * share->surplus;
  counter->surplus_pair += times * share->surplus_pair;
  counter->surplus_check += times * share->surplus_check;
}

void counts_add_collective(struct call *call) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  uint32_t comm = known_comm(arguments);
  if (UNLIKELY(!comm)) {
    note_uncounted(call->comm, 1);
    return;
  }
  bool is_inter = comm_at(comm)->kind == MPIDBG_COMM_INTER;
  struct share share = share_on(call);
  struct counter_key key = {
      .identity = comm_at(comm)->identity,
      .bytes = share.bytes,
      .peer = arguments->has_root && !is_inter ? arguments->root : -1,
      .tag = is_inter ? 0 : (int32_t)arguments->op,
      .site = call->record->site,
      .signature = signature_of(share.datatype, share.bytes + share.has_blocks),
      .call = call->record->call,
      .kind = MPIDBG_COUNTER_COLLECTIVE,
      .flags = share.bytes < 0 ? MPIDBG_COUNTER_UNSIZED : 0,
  };
  arguments->counter = counter_find(&key, comm);
  arguments->ordinal = ++comm_at(comm)->collectives;
  if (!arguments->counter)
    return;
  struct mpidbg_counter *counter = counter_at(arguments->counter);
  if (!counter->count)
    counter->first_balance = share.balance;
  call->last_before = counter->last;
  add_share(counter, &share, arguments->ordinal, 1);
  count(counter, (int64_t)arguments->ordinal, share.bytes);
  publish(channel_at(counter->channel), (int64_t)arguments->ordinal);
}

RARE void counts_take_back_collective(const struct call *call) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  if (!known_comm(arguments)) {
    note_uncounted(call->comm, -1);
    return;
  }
  struct mpidbg_comm *comm = comm_at(call->comm);
  struct mpidbg_counter *counter = counter_at(arguments->counter);
  if (!arguments->counter || counter->kind != MPIDBG_COUNTER_COLLECTIVE ||
      counter->identity != comm->identity || comm->collectives != arguments->ordinal) {
    counts_doubt(call->comm, MPIDBG_COUNTER_DOUBTED_COLLECTIVES, MPIDBG_CAUSE_ERROR);
    return;
  }
  struct share share = share_on(call);
  publish(channel_at(counter->channel), (int64_t)--comm->collectives);
  add_share(counter, &share, arguments->ordinal, -1);
  counter->last = call->last_before;
  counter->count--;
  arguments->ordinal = arguments->counter = 0;
}

RARE void counts_doubt(uint32_t comm, enum mpidbg_counter_kind kind, enum mpidbg_cause cause) {
  if (comm && comm_at(comm)->identity)
    doubt((struct counter_key){.identity = comm_at(comm)->identity, .kind = kind, .cause = cause},
          comm);
}

struct mpidbg_counter *counts_of_peer(const struct call *call, enum mpidbg_counter_kind kind,
                                      int world_rank) {
  uint32_t comm = known_comm(&call->record->arguments);
  if (!comm)
    return NULL;
  struct counter_key key = {.identity = comm_at(comm)->identity, .peer = world_rank, .kind = kind};
  uint32_t index = world_rank >= 0 ? counter_find(&key, comm) : 0;
  if (!index) {
    counts_doubt(comm, MPIDBG_COUNTER_DOUBTED_MESSAGES, MPIDBG_CAUSE_ERROR);
    return NULL;
  }
  counter_at(index)->site = call->record->site;
  return counter_at(index);
}

RARE void counts_note_nested(const struct call *call, unsigned id, uint64_t comm_key,
                             enum mpidbg_counter_kind kind) {
  /* Another tool passes the program's call on under its other name. */
  if (self.locked || call_is_mpis(call) || (self.call && self.call->record->call == id))
    return;
  change_begin();
  counts_doubt(comm_find(comm_key), kind, MPIDBG_CAUSE_CALLBACK);
  change_end();
}
