#include "record/agreement.h"

#include "record/observation.h"

struct share share_of(MPI_Datatype datatype, int64_t count) {
  uint32_t index = datatype_find(datatype);
  if (!index || count < 0)
    return (struct share){.bytes = count ? -1 : 0};
  return (struct share){.datatype = datatype_at(index)->id,
                        .bytes = (int64_t)((uint64_t)count * datatype_at(index)->size)};
}

static int64_t count_for(const struct blocks *blocks, int peer) {
  bool varying = blocks->counts.item_bytes && blocks->counts.items;
  return varying ? number_at(blocks->counts, peer) : blocks->count;
}

/* For the two blocks that a rank sends to itself and receives from itself. */
static void compare_types(struct call *call, const struct blocks *one, const struct blocks *other) {
  if (level < MPIDBG_LEVEL_CHECK || one->datatype == other->datatype || is_inter(call))
    return;
  int64_t count = count_for(one, comm_at(call->comm)->rank);
  uint32_t first = datatype_find(one->datatype), second = datatype_find(other->datatype);
  if (count <= 0 || !first || !second ||
      datatype_at(first)->signature == datatype_at(second)->signature)
    return;
  struct mpidbg_observation seen = observation_of_call(MPIDBG_OBSERVED_UNEQUAL_TYPES, call, SEND);
  seen.details.unequal_types.own_bytes = share_of(one->datatype, count).bytes;
  observation_report(&seen);
}

/* The block of one peer. If the call has two, as a root does, they must be of one size. */
static void agree_on(struct call *call, const struct blocks *block, bool is_second) {
  struct share share = share_of(block->datatype, block->count);
  if (is_second && share.bytes != call->share.bytes && share.bytes >= 0 && call->share.bytes >= 0 &&
      !is_inter(call)) {
    struct mpidbg_observation seen =
        observation_of_call(MPIDBG_OBSERVED_UNEQUAL_BLOCKS, call, SEND);
    seen.details.unequal_blocks = (struct mpidbg_unequal_blocks){share.bytes, call->share.bytes};
    if (level >= MPIDBG_LEVEL_CHECK)
      observation_report(&seen);
  }
  if (!is_second)
    call->share = share;
}

static int64_t bytes_for(struct call *call, const struct blocks *blocks, int peer) {
  int64_t count = count_for(blocks, peer);
  struct share share =
      share_of(blocks->datatypes && count ? blocks->datatypes[peer] : blocks->datatype, count);
  call->share.bytes = share.bytes < 0 ? -1 : call->share.bytes;
  if (share.bytes > 0 && !call->share.has_blocks) {
    call->share.datatype = share.datatype;
    call->share.has_blocks = true;
  }
  return share.bytes;
}

/* The sender of a block books it once for each receiver, and a receiver -1 times. */
static void book(struct call *call, int from, int to, int64_t bytes, int64_t times) {
  uint64_t pair = (uint64_t)from * (peer_count(call) + 1) + to;
  uint64_t odd = 2 * pair + 1;
  uint64_t amount = (uint64_t)bytes * times;
  call->share.balance += hash_strong(hash_strong(0, pair), bytes) * times;
  call->share.surplus += amount;
  call->share.surplus_pair += amount * pair;
  call->share.surplus_check += amount * odd * odd * odd * odd * odd;
}

/* Returns the bytes of this rank's own block. */
static int64_t book_all(struct call *call, enum mpidbg_role role, const struct blocks *blocks,
                        bool to_all) {
  int me = comm_at(call->comm)->rank;
  int64_t own = 0;
  for (int peer = 0; !is_inter(call) && peer < peer_count(call); peer++) {
    int64_t bytes = bytes_for(call, blocks, peer);
    if (role == SEND)
      book(call, me, peer, bytes, 1);
    else
      book(call, peer, to_all ? peer_count(call) : me, bytes, -1);
    own = peer == me ? bytes : own;
  }
  return own;
}

static bool has_own_counts(const struct blocks *blocks) { return blocks->counts.item_bytes; }

void agree_with_root(struct call *call, enum mpidbg_role role, const struct blocks *all,
                     const struct blocks *mine) {
  bool is_given = has_share(call) && !in_place(mine->address);
  if (is_given && is_root(call))
    compare_types(call, mine, all);
  if (!has_own_counts(all)) {
    if (is_root(call))
      agree_on(call, all, false);
    if (is_given)
      agree_on(call, mine, is_root(call));
    return;
  }
  int me = comm_at(call->comm)->rank;
  int root = call->record->arguments.root;
  int64_t own = is_root(call) ? book_all(call, role, all, false) : 0;
  if (is_given)
    own = bytes_for(call, mine, 0);
  if (role == RECV)
    book(call, me, root, own, 1);
  else
    book(call, root, me, own, -1);
}

void agree_on_allgather(struct call *call, const struct blocks *mine, const struct blocks *all) {
  if (!in_place(mine->address))
    compare_types(call, mine, all);
  if (has_own_counts(all)) {
    int64_t own = book_all(call, RECV, all, true);
    if (!in_place(mine->address))
      own = bytes_for(call, mine, 0);
    book(call, comm_at(call->comm)->rank, peer_count(call), own, peer_count(call));
    return;
  }
  agree_on(call, all, false);
  if (!in_place(mine->address))
    agree_on(call, mine, true);
}

/* Each pair of ranks may have a type of its own. But two ranks that each use one type, and send
 * to all others, must use the same. */
static bool has_one_type_for_all(const struct call *call, const struct blocks *out,
                                 const struct blocks *in) {
  bool has = !out->datatypes && out->datatype == in->datatype;
  for (int peer = 0; has && peer < peer_count(call); peer++)
    has = peer == comm_at(call->comm)->rank || count_for(out, peer) > 0;
  return has;
}

void agree_on_alltoall(struct call *call, const struct blocks *out, const struct blocks *in) {
  bool is_given = !in_place(out->address);
  if (is_given && !out->datatypes)
    compare_types(call, out, in);
  if (has_own_counts(in)) {
    book_all(call, SEND, is_given ? out : in, false);
    book_all(call, RECV, in, false);
    call->share.has_blocks &= has_one_type_for_all(call, is_given ? out : in, in);
    return;
  }
  agree_on(call, in, false);
  if (is_given)
    agree_on(call, out, true);
}

void agree_with_neighbours(struct call *call, const struct blocks *out, const struct blocks *in) {
  const struct comm_private *comm = comm_private(call->comm);
  const int *sources = comm_neighbours(call->comm);
  if (!sources) {
    call->share.bytes = comm->sources || comm->destinations ? -1 : 0;
    return;
  }
  const int *destinations = sources + comm->sources;
  int me = comm_at(call->comm)->rank;
  for (int block = 0; block < comm->sources; block++)
    if (sources[block] != MPI_PROC_NULL)
      book(call, sources[block], me, bytes_for(call, in, block), -1);
  for (int block = 0; block < comm->destinations; block++)
    if (destinations[block] != MPI_PROC_NULL)
      book(call, me, destinations[block], bytes_for(call, out, block), 1);
  call->share.has_blocks = false; /* each pair of ranks may have a type of its own */
}
