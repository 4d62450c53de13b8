#include "record/agreement.h"

#include "mpi/events.h"

static void note_own_block(const struct call *call, const struct blocks *mine,
                           const struct blocks *all) {
  if (level >= MPIDBG_LEVEL_CHECK && !is_inter(call))
    on_own_block(call, mine, all);
}

/* On the block of one peer. */
static void agree_on(struct call *call, const struct blocks *block) {
  call->share = share_of(block->datatype, block->count);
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
    if (role == MPIDBG_ROLE_SEND)
      book(call, me, peer, bytes, 1);
    else
      book(call, peer, to_all ? peer_count(call) : me, bytes, -1);
    own = peer == me ? bytes : own;
  }
  return own;
}

void agree_with_root(struct call *call, enum mpidbg_role role, const struct blocks *all,
                     const struct blocks *mine) {
  bool is_given = has_share(call) && !in_place(mine->address);
  if (is_given && is_root(call))
    note_own_block(call, mine, all);
  if (!has_own_counts(all)) {
    if (is_root(call) || is_given)
      agree_on(call, is_root(call) ? all : mine);
    return;
  }
  int me = comm_at(call->comm)->rank;
  int root = call->record->arguments.root;
  int64_t own = is_root(call) ? book_all(call, role, all, false) : 0;
  if (is_given)
    own = bytes_for(call, mine, 0);
  if (role == MPIDBG_ROLE_RECV)
    book(call, me, root, own, 1);
  else
    book(call, root, me, own, -1);
}

void agree_on_allgather(struct call *call, const struct blocks *mine, const struct blocks *all) {
  if (!in_place(mine->address))
    note_own_block(call, mine, all);
  if (has_own_counts(all)) {
    int64_t own = book_all(call, MPIDBG_ROLE_RECV, all, true);
    if (!in_place(mine->address))
      own = bytes_for(call, mine, 0);
    book(call, comm_at(call->comm)->rank, peer_count(call), own, peer_count(call));
    return;
  }
  agree_on(call, all);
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
    note_own_block(call, out, in);
  if (has_own_counts(in)) {
    book_all(call, MPIDBG_ROLE_SEND, is_given ? out : in, false);
    book_all(call, MPIDBG_ROLE_RECV, in, false);
    call->share.has_blocks &= has_one_type_for_all(call, is_given ? out : in, in);
    return;
  }
  agree_on(call, in);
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
