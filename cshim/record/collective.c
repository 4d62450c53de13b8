#include "record/collective.h"

#include "mpi/events.h"
#include "record/agreement.h"

enum { NOBODY = -1 };

static void describe_one(struct call *call, enum mpidbg_role role, const struct blocks *block) {
  if (!in_place(block->address))
    describe_data(call, role, block->address, block->count, block->datatype);
}

static void add_joined(struct call *call, struct buffer_argument argument) {
  struct buffer_argument *last =
      call->buffer_count ? &call_buffers()[call->buffer_count - 1] : NULL;
  if (last && argument.count > 0 && last->role == argument.role &&
      last->datatype == argument.datatype &&
      last->address + (uint64_t)last->count * datatype_at(argument.datatype)->extent ==
          argument.address)
    last->count += argument.count;
  else
    describe_buffer(call, argument);
}

struct peers {
  int count;
  int own;         /* whose block is already in place, and so is only read */
  uint64_t absent; /* one bit for each whose block is not touched */
};

static struct buffer_argument block_of(const struct blocks *blocks, int peer, uint32_t datatype) {
  struct buffer_argument argument = {(uintptr_t)blocks->address, blocks->count,
                                     .datatype = datatype};
  if (blocks->counts.item_bytes)
    argument.count = number_at(blocks->counts, peer);
  if (blocks->datatypes)
    argument.datatype = argument.count > 0 ? datatype_find(blocks->datatypes[peer]) : 0;
  if (!argument.datatype || argument.count <= 0)
    return (struct buffer_argument){0};
  uint64_t place = blocks->counts.item_bytes ? (uint64_t)number_at(blocks->displacements, peer)
                                             : (uint64_t)peer * blocks->count;
  argument.address += blocks->datatypes ? place : place * datatype_at(argument.datatype)->extent;
  return argument;
}

static void describe_blocks(struct call *call, enum mpidbg_role role, const struct blocks *blocks,
                            struct peers peers) {
  bool varying = blocks->counts.item_bytes;
  if (in_place(blocks->address) ||
      (varying && (!blocks->counts.items || !blocks->displacements.items)))
    return;
  uint32_t datatype = describe_operand(call, role, blocks->address, blocks->count * peers.count,
                                       blocks->datatypes ? mpi.datatype_null : blocks->datatype);
  struct mpidbg_operand *operand = operand_of(call, role);
  if (!varying && peers.own == NOBODY && !peers.absent) {
    describe_buffer(
        call, (struct buffer_argument){operand->address, operand->count, datatype, .role = role});
    return;
  }
  if (varying)
    on_blocks_given(call, role, blocks, peers.count, peers.absent);
  operand->count = operand->bytes = 0;
  for (int peer = 0; peer < peers.count; peer++) {
    struct buffer_argument argument = block_of(blocks, peer, datatype);
    if (!argument.datatype || (peer < 64 && peers.absent >> peer & 1))
      continue;
    argument.role = peer == peers.own ? SEND : role;
    operand->count += argument.count;
    operand->bytes += argument.count * datatype_at(argument.datatype)->size;
    add_joined(call, argument);
  }
  if (varying && datatype && !peers.absent && level >= MPIDBG_LEVEL_CHECK)
    on_varying_blocks(call, role, blocks, datatype, peers.count);
}

static struct peers everyone(const struct call *call, bool own_in_place) {
  return (struct peers){peer_count(call), own_in_place ? comm_at(call->comm)->rank : NOBODY, 0};
}

void describe_bcast(struct call *call, const struct blocks *data) {
  if (call->comm && (is_root(call) || has_share(call))) {
    describe_one(call, is_root(call) ? SEND : RECV, data);
    call->share = share_of(data->datatype, data->count);
  }
}

void describe_gather(struct call *call, const struct blocks *mine, const struct blocks *all) {
  if (call->comm && has_share(call))
    describe_one(call, SEND, mine);
  if (call->comm && is_root(call))
    describe_blocks(call, RECV, all, everyone(call, !is_inter(call) && in_place(mine->address)));
  if (call->comm)
    agree_with_root(call, RECV, all, mine);
}

void describe_scatter(struct call *call, const struct blocks *all, const struct blocks *mine) {
  if (call->comm && is_root(call))
    describe_blocks(call, SEND, all, everyone(call, false));
  if (call->comm && has_share(call))
    describe_one(call, RECV, mine);
  if (call->comm)
    agree_with_root(call, SEND, all, mine);
}

void describe_allgather(struct call *call, const struct blocks *mine, const struct blocks *all) {
  if (!call->comm)
    return;
  describe_one(call, SEND, mine);
  describe_blocks(call, RECV, all, everyone(call, in_place(mine->address)));
  agree_on_allgather(call, mine, all);
}

void describe_alltoall(struct call *call, const struct blocks *out, const struct blocks *in) {
  if (!call->comm)
    return;
  describe_blocks(call, SEND, out, everyone(call, false));
  describe_blocks(call, RECV, in, everyone(call, false));
  agree_on_alltoall(call, out, in);
}

static struct peers neighbours(const struct call *call, enum mpidbg_role role) {
  const struct comm_private *comm = comm_private(call->comm);
  return (struct peers){role == SEND ? comm->destinations : comm->sources, NOBODY,
                        comm->absent_neighbours};
}

void describe_neighbor_allgather(struct call *call, const struct blocks *mine,
                                 const struct blocks *in) {
  if (!call->comm)
    return;
  struct peers out = neighbours(call, SEND);
  if (out.count > __builtin_popcountll(out.absent))
    describe_one(call, SEND, mine);
  describe_blocks(call, RECV, in, neighbours(call, RECV));
  agree_with_neighbours(call, mine, in);
}

void describe_neighbor_alltoall(struct call *call, const struct blocks *out,
                                const struct blocks *in) {
  if (!call->comm)
    return;
  describe_blocks(call, SEND, out, neighbours(call, SEND));
  describe_blocks(call, RECV, in, neighbours(call, RECV));
  agree_with_neighbours(call, out, in);
}

void describe_reduce(struct call *call, const void *input, const struct blocks *result) {
  call->share = share_of(result->datatype, result->count);
  if (call->comm && has_share(call))
    describe_one(call, SEND, EQUAL(input, result->count, result->datatype));
  if (call->comm && is_root(call))
    describe_one(call, RECV, result);
}

void describe_allreduce(struct call *call, const void *input, const struct blocks *result) {
  call->share = share_of(result->datatype, result->count);
  describe_one(call, SEND, EQUAL(input, result->count, result->datatype));
  describe_one(call, RECV, result);
}

void describe_exscan(struct call *call, const void *input, const struct blocks *result) {
  if (!call->comm)
    return;
  call->share = share_of(result->datatype, result->count);
  if (comm_at(call->comm)->rank > 0)
    describe_allreduce(call, input, result);
  else /* the first rank gets no result */
    describe_data(call, SEND, in_place(input) ? result->address : input, result->count,
                  result->datatype);
}

void describe_reduce_scatter(struct call *call, const void *input, const struct blocks *result) {
  bool varying = result->counts.item_bytes;
  if (!call->comm || (varying && !result->counts.items))
    return;
  const struct mpidbg_comm *comm = comm_at(call->comm);
  int64_t total = result->count * comm->size;
  for (int peer = 0; varying && peer < comm->size; peer++)
    total += number_at(result->counts, peer);
  call->share = share_of(result->datatype, total);
  int64_t share = varying ? number_at(result->counts, comm->rank) : result->count;
  describe_one(call, SEND, EQUAL(input, total, result->datatype));
  describe_one(call, RECV,
               EQUAL(result->address, in_place(input) ? total : share, result->datatype));
}
