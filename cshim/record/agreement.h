/* What all ranks of a collective must agree on, as the call's `share`. The lock is held. */
#ifndef MPIDBG_RECORD_AGREEMENT_H
#define MPIDBG_RECORD_AGREEMENT_H

#include "record/collective.h"

static inline int64_t number_at(struct numbers numbers, int position) {
  return numbers.item_bytes == sizeof(int) ? ((const int *)numbers.items)[position]
                                           : ((const int64_t *)numbers.items)[position];
}

static inline bool is_inter(const struct call *call) {
  return comm_at(call->comm)->kind == MPIDBG_COMM_INTER;
}

static inline int peer_count(const struct call *call) {
  return is_inter(call) ? comm_at(call->comm)->remote_size : comm_at(call->comm)->size;
}

static inline bool is_root(const struct call *call) {
  return call->record->arguments.root == (is_inter(call) ? MPI_ROOT : comm_at(call->comm)->rank);
}

/* Whether it has a share of its own, as the root of an intracommunicator does too. */
static inline bool has_share(const struct call *call) {
  int root = call->record->arguments.root;
  return !is_inter(call) || (root != MPI_ROOT && root != MPI_PROC_NULL);
}

static inline bool in_place(const void *address) { return address == MPI_IN_PLACE; }

struct share share_of(MPI_Datatype datatype, int64_t count);

/* A gather or a scatter. `role` is that of the root's buffer with all the blocks. */
void agree_with_root(struct call *call, enum mpidbg_role role, const struct blocks *all,
                     const struct blocks *mine);
void agree_on_allgather(struct call *call, const struct blocks *mine, const struct blocks *all);
void agree_on_alltoall(struct call *call, const struct blocks *out, const struct blocks *in);
void agree_with_neighbours(struct call *call, const struct blocks *out, const struct blocks *in);

#endif
