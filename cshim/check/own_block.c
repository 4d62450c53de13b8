/* Collectives whose two buffers disagree about the block that the rank sends to itself. */
#include "mpi/events.h"
#include "record/observation.h"
#include "record/peer_blocks.h"

static void compare_types(const struct call *call, const struct blocks *one,
                          const struct blocks *other) {
  if (one->datatype == other->datatype)
    return;
  int64_t count = count_for(one, comm_at(call->comm)->rank);
  uint32_t first = datatype_find(one->datatype), second = datatype_find(other->datatype);
  if (count <= 0 || !first || !second ||
      datatype_at(first)->signature == datatype_at(second)->signature)
    return;
  struct mpidbg_observation seen =
      observation_of_call(MPIDBG_OBSERVED_UNEQUAL_TYPES, call, MPIDBG_ROLE_SEND);
  seen.details.unequal_types.own_bytes = share_of(one->datatype, count).bytes;
  observation_report(&seen);
}

static void compare_sizes(const struct call *call, const struct blocks *mine,
                          const struct blocks *all) {
  int64_t own = share_of(mine->datatype, mine->count).bytes;
  int64_t other = share_of(all->datatype, all->count).bytes;
  if (own == other || own < 0 || other < 0)
    return;
  struct mpidbg_observation seen =
      observation_of_call(MPIDBG_OBSERVED_UNEQUAL_BLOCKS, call, MPIDBG_ROLE_SEND);
  seen.details.unequal_blocks = (struct mpidbg_unequal_blocks){own, other};
  observation_report(&seen);
}

SUBSCRIBER(own_block, on_own_block)
(const struct call *call, const struct blocks *mine, const struct blocks *all) {
  compare_types(call, mine, all);
  if (!has_own_counts(all) && (mine->datatype != all->datatype || mine->count != all->count))
    compare_sizes(call, mine, all);
}
