/* A collective's buffers, which have a block for each peer, and this rank's part in the call. */
#ifndef MPIDBG_RECORD_PEER_BLOCKS_H
#define MPIDBG_RECORD_PEER_BLOCKS_H

#include "comms/comm.h"
#include "types/datatype.h"

/* An array of int, MPI_Aint or MPI_Count. */
struct numbers {
  const void *items;
  size_t item_bytes;
};

#define NUMBERS(array) ((struct numbers){array, sizeof *(array)})

/* A buffer with one block for each peer. */
struct blocks {
  const void *address;
  int64_t count; /* unless there are `counts` */
  MPI_Datatype datatype;
  struct numbers counts, displacements;
  const MPI_Datatype *datatypes; /* with these, displacements are in bytes */
};

#define EQUAL(address_, count_, datatype_)                                                         \
  (&(struct blocks){.address = (address_), .count = (count_), .datatype = (datatype_)})
#define VARYING(address_, counts_, displacements_, datatype_)                                      \
  (&(struct blocks){.address = (address_),                                                         \
                    .datatype = (datatype_),                                                       \
                    .counts = NUMBERS(counts_),                                                    \
                    .displacements = NUMBERS(displacements_)})
#define TYPED(address_, counts_, displacements_, datatypes_)                                       \
  (&(struct blocks){.address = (address_),                                                         \
                    .counts = NUMBERS(counts_),                                                    \
                    .displacements = NUMBERS(displacements_),                                      \
                    .datatypes = (datatypes_)})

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

static inline bool has_own_counts(const struct blocks *blocks) { return blocks->counts.item_bytes; }

static inline int64_t count_for(const struct blocks *blocks, int peer) {
  bool varying = blocks->counts.item_bytes && blocks->counts.items;
  return varying ? number_at(blocks->counts, peer) : blocks->count;
}

static inline struct share share_of(MPI_Datatype datatype, int64_t count) {
  uint32_t index = datatype_find(datatype);
  if (!index || count < 0)
    return (struct share){.bytes = count ? -1 : 0};
  return (struct share){.datatype = datatype_at(index)->id,
                        .bytes = (int64_t)((uint64_t)count * datatype_at(index)->size)};
}

#endif
