/* What all ranks of a collective must agree on, as the call's `share`. The lock is held. */
#ifndef MPIDBG_RECORD_AGREEMENT_H
#define MPIDBG_RECORD_AGREEMENT_H

#include "record/peer_blocks.h"

/* A gather or a scatter. `role` is that of the root's buffer with all the blocks. */
void agree_with_root(struct call *call, enum mpidbg_role role, const struct blocks *all,
                     const struct blocks *mine);
void agree_on_allgather(struct call *call, const struct blocks *mine, const struct blocks *all);
void agree_on_alltoall(struct call *call, const struct blocks *out, const struct blocks *in);
void agree_with_neighbours(struct call *call, const struct blocks *out, const struct blocks *in);

#endif
