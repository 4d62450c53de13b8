/* Buffers that share bytes with a pending request's, where one of them is being received into. */
#include "check/out_of_scope.h"
#include "check/shared_bytes.h"
#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/observation.h"
#include "record/request.h"

/* A buffer that overruns its memory, or has lost it, meets its neighbours as a matter of course. */
RUNS_AFTER(overrun);
RUNS_AFTER(dangling);

static bool meets_claim(uint32_t index, void *context) {
  return !buffer_is_abandoned(index) && buffers_meet(context, &buffer_private(index)->argument);
}

/* `restarted` is the argument's buffer in a persistent request, or 0 if it is the call's own. */
static void check_against_pending(const struct call *call, uint32_t restarted,
                                  struct buffer_argument *argument,
                                  const struct footprint *footprint) {
  struct overlap_search search = {argument, footprint, 0};
  claims_file_near(argument->role, argument->bounds);
  for (int role = MPIDBG_ROLE_RECV; role >= (argument->role == MPIDBG_ROLE_SEND); role--) {
    if (!range_index_surround(&claims[role], footprint->low, footprint->high))
      continue;
    uint32_t other;
    /* If that buffer's frame is gone, the program did nothing wrong here, but earlier. */
    while ((other = claims_find(role, footprint, call->record->site, meets_claim, &search)) &&
           check_scope(other, call->trace, call->record->site)) {
    }
    if (!other)
      continue;
    struct mpidbg_observation seen =
        observation_of_buffer(MPIDBG_OBSERVED_OVERLAP, other, call->record->site);
    seen.current =
        restarted ? operation_of_buffer(restarted) : operation_of_call(call, argument->role);
    seen.details.overlap.offset = search.byte - buffer_private(other)->span.low;
    observation_report(&seen);
    /* The receive will change what the send reads, which needs no second finding. */
    argument->faulty = true;
    for (; !buffer_private(other)->argument.faulty; other = buffer_private(other)->span.next_twin)
      buffer_mark_faulty(other);
    return;
  }
}

SUBSCRIBER(overlap, on_buffer_given)
(const struct call *call, struct buffer_argument *argument, const struct footprint *footprint,
 const struct region *region) {
  (void)region;
  if (!argument->faulty && !(call->traits & CALL_PERSISTENT))
    check_against_pending(call, 0, argument, footprint);
}

SUBSCRIBER(overlap, on_buffer_restarted)
(const struct call *call, uint32_t buffer, const struct footprint *footprint,
 const struct region *region) {
  (void)region;
  struct buffer_argument *argument = &buffer_private(buffer)->argument;
  if (!argument->faulty)
    check_against_pending(call, buffer, argument, footprint);
}
