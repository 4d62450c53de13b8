/* Tags above this MPI's limit, or above the least that any MPI must allow. */
#include "base/map.h"
#include "mpi/events.h"
#include "mpi/session.h"
#include "record/observation.h"

enum { SLIGHTLY_NEGATIVE = -(1 << 16) }; /* which is a slip, and no overflow */

static struct map reported;
static int limit = INT32_MAX; /* a session does not say */

SUBSCRIBER(large_tags, on_mpi_opened)(const struct call *call, int required, int provided) {
  (void)call, (void)required, (void)provided;
  const int *value = NULL;
  int is_set = false;
  if (session_has_world())
    mpi.Comm_get_attr(mpi.comm_world, MPI_TAG_UB, &value, &is_set);
  if (is_set)
    limit = *value;
}

static bool is_beyond(int tag) { return tag > limit || tag < SLIGHTLY_NEGATIVE; }

/* Once for each line, since it may have a new tag each time and must still get its plan. */
static RARE void report(uint32_t site, unsigned call, int tag) {
  uint64_t key = (uint64_t)site << 1 | is_beyond(tag);
  if (level < MPIDBG_LEVEL_CHECK || map_get(&reported, key) ||
      !observation_has_room(MPIDBG_OBSERVED_LARGE_TAG) || !map_put(&reported, key, true))
    return;
  struct mpidbg_observation seen = {.kind = MPIDBG_OBSERVED_LARGE_TAG,
                                    .site = site,
                                    .posted.call = call,
                                    .details.large_tag = {tag, limit}};
  observation_replace(0, &seen);
}

SUBSCRIBER(large_tags, on_unportable_tag)(uint32_t site, unsigned call, int tag) {
  if (tag > 0 || is_beyond(tag))
    report(site, call, tag);
}

/* A receive is counted only once it has its message, and a persistent send once it is started. */
SUBSCRIBER(large_tags, on_error)(const struct mpidbg_operation *failed) {
  const struct mpidbg_operand *both[] = {&failed->arguments.send, &failed->arguments.recv};
  for (size_t i = 0; i < COUNT_OF(both); i++)
    if (both[i]->has & MPIDBG_HAS_TAG && is_beyond(both[i]->tag))
      report(failed->site, failed->call, both[i]->tag);
}
