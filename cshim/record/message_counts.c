#include "record/message_counts.h"

#include "comms/comm.h"
#include "record/channel.h"
#include "record/counter.h"
#include "record/doubts.h"
#include "record/request.h"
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
    doubt_uncounted(comm, 1);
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
  counter_add(recent->counter, ordinal, bytes);
  channel_publish(recent->channel, ordinal);
  return ordinal;
}

static inline struct counter_key key_of_send(const struct mpidbg_operand *data, uint32_t site,
                                             unsigned call) {
  return (struct counter_key){.kind = MPIDBG_COUNTER_SEND,
                              .peer = data->peer,
                              .tag = data->tag,
                              .site = site,
                              .signature = counter_signature(data->datatype, data->bytes),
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
  if (!comm_with_identity(arguments) && arguments->send.peer != MPI_PROC_NULL)
    doubt_uncounted(comm, -1);
  uint32_t index =
      arguments->counter ? find_message(key_of_send(&arguments->send, site, call), comm) : 0;
  if (!index)
    return;
  struct mpidbg_channel *channel = channel_at(counter_at(index)->channel);
  channel->unordered = true;
  counter_at(index)->count--;
  channel_publish(channel, channel->latest - 1);
}

int64_t counts_add_receive(const struct mpidbg_arguments *arguments, struct receipt receipt) {
  if (!(arguments->recv.has & MPIDBG_HAS_TAG) || arguments->recv.peer == MPI_PROC_NULL)
    return 0;
  struct counter_key key = {.kind = MPIDBG_COUNTER_RECV,
                            .peer = receipt.source,
                            .tag = receipt.tag,
                            .site = receipt.site,
                            .signature = counter_signature(arguments->recv.datatype, receipt.bytes),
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
