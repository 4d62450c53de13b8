/* Describes collectives: which of their buffers count on this rank, and how much of each. Call
 * describe_comm() and describe_root() first. */
#ifndef MPIDBG_RECORD_COLLECTIVE_H
#define MPIDBG_RECORD_COLLECTIVE_H

#include "record/describe.h"
#include "record/peer_blocks.h"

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
