/* Describes collectives: which of their buffers count on this rank, and how much of each. Call
 * describe_comm() and describe_root() first. */
#ifndef MPIDBG_RECORD_COLLECTIVE_H
#define MPIDBG_RECORD_COLLECTIVE_H

#include "record/describe.h"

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

void describe_bcast(struct call *call, const struct blocks *data);
void describe_gather(struct call *call, const struct blocks *mine, const struct blocks *all);
void describe_scatter(struct call *call, const struct blocks *all, const struct blocks *mine);
void describe_allgather(struct call *call, const struct blocks *mine, const struct blocks *all);
void describe_alltoall(struct call *call, const struct blocks *out, const struct blocks *in);
void describe_neighbor_allgather(struct call *call, const struct blocks *mine,
                                 const struct blocks *in);
void describe_neighbor_alltoall(struct call *call, const struct blocks *out,
                                const struct blocks *in);

/* `result` gives the count and datatype of both buffers. */
void describe_reduce(struct call *call, const void *input, const struct blocks *result);
void describe_allreduce(struct call *call, const void *input, const struct blocks *result);
void describe_exscan(struct call *call, const void *input, const struct blocks *result);
void describe_reduce_scatter(struct call *call, const void *input, const struct blocks *result);

#endif
