#include "record/message_counts.h"

#include "comms/comm.h"
#include "mpi/events.h"
#include "record/channel.h"
#include "record/counter.h"
#include "record/doubts.h"
#include "record/plan.h"
#include "types/datatype.h"

enum { RECENT_BITS = 10 };

/* Where the latest messages were counted, by what their calls know without looking anything up. */
static struct recent {
  uint64_t identity;
  uint64_t origin; /* the site and the signature */
  uint32_t form;   /* the call and the direction */
  struct counter_memo memo;
} recents[1 << RECENT_BITS];

struct message {
  enum mpidbg_counter_kind kind;
  const struct mpidbg_arguments *arguments;
  uint32_t site;
  unsigned call;
  int peer, tag;
  int64_t bytes;
};

static inline struct counter_key key_of(struct message message) {
  const struct mpidbg_arguments *arguments = message.arguments;
  uint32_t datatype =
      message.kind == MPIDBG_COUNTER_SEND ? arguments->send.datatype : arguments->recv.datatype;
  return (struct counter_key){.kind = message.kind,
                              .peer = message.peer,
                              .tag = message.tag,
                              .site = message.site,
                              .signature = counter_signature(datatype, message.bytes),
                              .call = message.call};
}

/* The key's peer is a rank of the communicator. */
static __attribute__((noinline)) uint32_t find_message(struct counter_key key, uint32_t comm) {
  if (UNLIKELY((unsigned)key.tag > INT16_MAX) && key.kind == MPIDBG_COUNTER_SEND)
    on_unportable_tag(key.site, key.call, key.tag);
  key.identity = comm_at(comm)->identity;
  key.peer = comm_world_rank(comm, key.peer);
  return key.peer >= 0 ? counter_find(&key, comm) : 0;
}

static inline uint64_t pair_of(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

static inline uint8_t length_class(int64_t bytes) { return 1 + (bytes > 0); }

static inline bool is_for(const struct counter_memo *memo, int peer, int tag, int64_t bytes) {
  return LIKELY(memo->length_class == length_class(bytes)) && LIKELY(memo->peer == peer) &&
         LIKELY(memo->tag == tag) && LIKELY(memo->counter->sequence == memo->sequence);
}

static inline const struct counter_memo *recent_for(struct message message) {
  if (message.peer == MPI_PROC_NULL)
    return NULL;
  uint32_t comm = comm_with_identity(message.arguments);
  if (UNLIKELY(!comm)) {
    doubt_uncounted(id_index(message.arguments->comm), 1);
    return NULL;
  }
  struct counter_key key = key_of(message);
  uint64_t identity = comm_at(comm)->identity;
  uint64_t envelope = pair_of(key.peer, key.tag);
  uint64_t origin = pair_of(key.site, key.signature);
  uint32_t form = (uint32_t)key.call << 16 | key.kind;
  struct recent *recent =
      &recents[hash_mix(identity + origin + form, envelope) >> (64 - RECENT_BITS)];
  if (LIKELY(recent->identity == identity && recent->origin == origin && recent->form == form &&
             is_for(&recent->memo, key.peer, key.tag, message.bytes)))
    return &recent->memo;
  uint32_t index = find_message(key, comm);
  if (!index)
    return NULL;
  *recent = (struct recent){identity, origin, form, counter_memo_of(index)};
  recent->memo.is_probed = &comm_private(comm)->probed;
  recent->memo.peer = message.peer;
  recent->memo.tag = message.tag;
  recent->memo.length_class = length_class(message.bytes);
  return &recent->memo;
}

/* NULL if the message has no counter. */
static inline const struct counter_memo *memo_for(struct message message,
                                                  struct counter_memo *own) {
  const struct counter_memo *memo = recent_for(message);
  if (own && memo && plans_are_on)
    *own = *memo;
  return memo;
}

static inline int64_t count_message(const struct counter_memo *memo, uint32_t thread,
                                    int64_t bytes) {
  /* Threads may reach MPI in another order than they passed through here. */
  if (UNLIKELY(memo->own->thread != thread)) {
    memo->channel->unordered |= memo->own->thread && header->thread_multiple;
    memo->own->thread = thread;
  }
  int64_t ordinal = memo->channel->latest + 1;
  memo->counter->ordinal_sum += ordinal;
  counter_add(memo->counter, ordinal, bytes);
  channel_publish(memo->channel, ordinal);
  return ordinal;
}

static inline struct message sent(const struct mpidbg_arguments *arguments, uint32_t site,
                                  unsigned call) {
  const struct mpidbg_operand *data = &arguments->send;
  return (struct message){MPIDBG_COUNTER_SEND, arguments, site,       call,
                          data->peer,          data->tag, data->bytes};
}

static __attribute__((noinline, flatten)) const struct counter_memo *
memo_for_send(const struct mpidbg_arguments *arguments, uint32_t site, unsigned call,
              struct counter_memo *own) {
  return memo_for(sent(arguments, site, call), own);
}

void counts_add_send(struct mpidbg_arguments *arguments, uint32_t site, unsigned call,
                     struct counter_memo *own) {
  const struct mpidbg_operand *data = &arguments->send;
  const struct counter_memo *memo = own;
  if (UNLIKELY(!own || !is_for(own, data->peer, data->tag, data->bytes)) &&
      !(memo = memo_for_send(arguments, site, call, own))) {
    arguments->ordinal = arguments->counter = 0;
    return;
  }
  arguments->ordinal = count_message(memo, self.index, data->bytes);
  arguments->counter = memo->index;
  on_message_sent(memo->channel);
}

RARE void counts_take_back_send(const struct mpidbg_arguments *arguments, uint32_t site,
                                unsigned call) {
  uint32_t comm = id_index(arguments->comm);
  if (!comm_with_identity(arguments) && arguments->send.peer != MPI_PROC_NULL)
    doubt_uncounted(comm, -1);
  uint32_t index = arguments->counter ? find_message(key_of(sent(arguments, site, call)), comm) : 0;
  if (!index)
    return;
  struct mpidbg_channel *channel = channel_at(counter_at(index)->channel);
  channel->unordered = true;
  counter_at(index)->count--;
  channel_publish(channel, channel->latest - 1);
}

static __attribute__((noinline, flatten)) const struct counter_memo *
memo_for_receive(const struct mpidbg_arguments *arguments, uint64_t origin, uint64_t envelope,
                 int64_t bytes, struct counter_memo *own) {
  if (!(arguments->recv.has & MPIDBG_HAS_TAG) || arguments->recv.peer == MPI_PROC_NULL)
    return NULL;
  return memo_for((struct message){MPIDBG_COUNTER_RECV, arguments, origin >> 32, (uint32_t)origin,
                                   (int)(envelope >> 32), (int)envelope, bytes},
                  own);
}

int64_t counts_add_receive(const struct mpidbg_arguments *arguments, struct receipt receipt,
                           struct counter_memo *own) {
  const struct counter_memo *memo = own;
  if (UNLIKELY(!own || !is_for(own, receipt.source, receipt.tag, receipt.bytes)) &&
      !(memo = memo_for_receive(arguments, pair_of(receipt.site, receipt.call),
                                pair_of(receipt.source, receipt.tag), receipt.bytes, own)))
    return 0;
  /* A blocking receive comes after every request so far, and before the next. */
  uint64_t place = receipt.posted ? 2 * receipt.posted : 2 * requests_posted() + 1;
  struct mpidbg_channel *channel = memo->channel;
  if (UNLIKELY(place < channel->last_posted || *memo->is_probed))
    channel->unordered = true;
  channel->last_posted = MAX(channel->last_posted, place);
  int64_t ordinal = count_message(memo, receipt.thread, receipt.bytes);
  on_message_received(arguments, channel, receipt.call, receipt.posted);
  return ordinal;
}

void counts_leave_receive(struct call *call, const MPI_Status *status) {
  const struct mpidbg_call *record = call->record;
  struct receipt receipt = {record->site,       record->call,    self.index,          0,
                            status->MPI_SOURCE, status->MPI_TAG, status_bytes(status)};
  change_begin();
  counts_add_receive(&record->arguments, receipt, plan_counter(call, MPIDBG_ROLE_RECV));
  call_leave(call, MPIDBG_CALL_RETURNED);
  change_end();
}
