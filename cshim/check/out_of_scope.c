#include "check/out_of_scope.h"

#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/observation.h"

__attribute__((noinline)) bool check_scope(uint32_t buffer, const struct trace *now,
                                           uint32_t site) {
  const struct scope *scope = &buffer_private(buffer)->scope;
  if (LIKELY(!scope->slot || !scope_has_ended(scope, now)))
    return false;
  struct mpidbg_observation seen =
      observation_of_buffer(MPIDBG_OBSERVED_OUT_OF_SCOPE, buffer, site);
  seen.details.out_of_scope.frame_depth = scope_depth_in_site(scope);
  observation_report(&seen);
  buffer_unclaim(buffer_private(buffer));
  return true;
}

SUBSCRIBER(out_of_scope, on_buffer_completed)
(const struct call *call, struct buffer_private *buffer, int64_t received) {
  (void)received;
  if (buffer->scope.slot && buffer->claimed && call &&
      UNLIKELY(scope_has_ended(&buffer->scope, call->trace)))
    check_scope(buffer->index, call->trace, call->record->site);
}

SUBSCRIBER(out_of_scope, on_finalize)(const struct call *call) {
  for (uint32_t index = 1; level >= MPIDBG_LEVEL_CHECK && index < buffer_pool.table->used; index++)
    if (buffer_private(index)->claimed)
      check_scope(index, call->trace, call->record->site);
}
