#include "record/collective_counts.h"

#include "comms/comm.h"
#include "record/channel.h"
#include "record/counter.h"
#include "record/doubts.h"
#include "record/plan.h"
#include "record/sketch.h"

static struct share share_on(const struct call *call) {
  return comm_at(call->comm)->kind == MPIDBG_COMM_INTER ? (struct share){0} : call->share;
}

/* `times` is 1, or -1 to take it back. */
static void add_share(struct mpidbg_counter *counter, const struct share *share, uint64_t ordinal,
                      int64_t times) {
  uint64_t hash = hash_key_word(hash_strong(0, ordinal));
  counter->ordinal_sum = sketch_sum(counter->ordinal_sum, sketch_number(times * (int64_t)hash));
  counter->balance += times * share->balance * (hash | 1);
  counter->surplus += times * share->surplus;
  counter->surplus_pair += times * share->surplus_pair;
  counter->surplus_check += times * share->surplus_check;
}

static __attribute__((noinline)) uint32_t find_counter(const struct call *call, uint32_t comm) {
  const struct mpidbg_arguments *arguments = &call->record->arguments;
  bool is_inter = comm_at(comm)->kind == MPIDBG_COMM_INTER;
  struct share share = share_on(call);
  struct counter_key key = {
      .identity = comm_at(comm)->identity,
      .bytes = share.bytes,
      .peer = arguments->has_root && !is_inter ? arguments->root : -1,
      .tag = is_inter ? 0 : (int32_t)arguments->op,
      .site = call->record->site,
      .signature = counter_signature(share.datatype, share.bytes + share.has_blocks),
      .call = call->record->call,
      .kind = MPIDBG_COUNTER_COLLECTIVE,
      .flags = share.bytes < 0 ? MPIDBG_COUNTER_UNSIZED : 0,
  };
  return counter_find(&key, comm);
}

void counts_add_collective(struct call *call) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  uint32_t comm = comm_with_identity(arguments);
  if (UNLIKELY(!comm)) {
    doubt_uncounted(call->comm, 1);
    return;
  }
  struct counter_memo *memo = plan_counter(call, MPIDBG_ROLE_SEND);
  bool is_known = memo && counter_memo_holds(memo);
  arguments->counter = LIKELY(is_known) ? memo->index : find_counter(call, comm);
  arguments->ordinal = ++comm_at(comm)->collectives;
  if (!arguments->counter)
    return;
  if (UNLIKELY(memo && !is_known))
    *memo = counter_memo_of(arguments->counter);
  struct mpidbg_counter *counter = counter_at(arguments->counter);
  struct share share = share_on(call);
  if (!counter->count)
    counter->first_balance = share.balance;
  call->last_before = counter->last;
  add_share(counter, &share, arguments->ordinal, 1);
  counter_add(counter, (int64_t)arguments->ordinal, share.bytes);
  channel_publish(channel_at(counter->channel), (int64_t)arguments->ordinal);
}

RARE void counts_take_back_collective(const struct call *call) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  if (!comm_with_identity(arguments)) {
    doubt_uncounted(call->comm, -1);
    return;
  }
  struct mpidbg_comm *comm = comm_at(call->comm);
  struct mpidbg_counter *counter = counter_at(arguments->counter);
  if (!arguments->counter || counter->kind != MPIDBG_COUNTER_COLLECTIVE ||
      counter->identity != comm->identity || comm->collectives != arguments->ordinal) {
    doubt_comm(call->comm, MPIDBG_COUNTER_DOUBTED_COLLECTIVES, MPIDBG_CAUSE_ERROR);
    return;
  }
  struct share share = share_on(call);
  channel_publish(channel_at(counter->channel), (int64_t)--comm->collectives);
  add_share(counter, &share, arguments->ordinal, -1);
  counter->last = call->last_before;
  counter->count--;
  arguments->ordinal = arguments->counter = 0;
}
