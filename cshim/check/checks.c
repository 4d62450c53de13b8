#include "check/checks.h"

#include "check/checksum.h"
#include "check/overlap.h"
#include "check/overrun.h"
#include "comms/comm.h"
#include "heap/inflight_filter.h"
#include "heap/mprotected.h"
#include "heap/region.h"
#include "mpi/status.h"
#include "record/observation.h"
#include "record/request.h"

__attribute__((noinline, flatten)) void check_buffers(const struct call *call) {
  for (uint32_t i = 0; i < call->buffer_count; i++) {
    struct buffer_argument *argument = &call_buffers()[i];
    struct footprint footprint;
    if (UNLIKELY(!argument_footprint(argument, &footprint))) {
      overrun_check_null(call, argument);
      continue;
    }
    overrun_check(call, argument, &footprint);
    /* A buffer that overruns meets its neighbours as a matter of course. */
    if (!argument->faulty && !(call->traits & CALL_PERSISTENT))
      overlap_check(call, NULL, argument, &footprint);
  }
  /* Programs compare and swap into one variable, and MPI libraries allow it. */
  if (call->buffer_count > 1 && !call_buffers()[0].faulty && !call_buffers()[1].faulty &&
      !(call->comm && comm_at(call->comm)->kind == MPIDBG_COMM_WINDOW))
    overlap_check_within(call);
}

__attribute__((noinline, flatten)) void check_activation(uint32_t request,
                                                         const struct call *call) {
  bool persistent = request_at(request)->flags & MPIDBG_REQUEST_PERSISTENT;
  for (uint32_t index = request_at(request)->buffers; index; index = buffer_at(index)->next) {
    struct buffer_private *buffer = buffer_private(index);
    struct buffer_argument *argument = &buffer->argument;
    struct footprint footprint;
    buffer->summed = false;
    if (!buffer_footprint(index, &footprint))
      continue;
    if (persistent) {
      struct mpidbg_operation current = operation_of_buffer(index);
      const struct region *region = region_of(footprint.low);
      argument->plain = region_is_plain(region, footprint.low, footprint.high);
      argument->inflight_slot =
          buffer->claimed ? argument->inflight_slot : inflight_slot(region, footprint.high);
      if (argument->on_heap && region->kind == REGION_UNKNOWN && !argument->faulty) {
        struct mpidbg_observation seen =
            observation_of_buffer(MPIDBG_OBSERVED_DANGLING, index, request_at(request)->site);
        observation_report(&seen);
        argument->faulty = true;
      }
      if (!argument->faulty)
        overlap_check(call, &current, argument, &footprint);
    }
    if (argument->role == MPIDBG_ROLE_SEND && !argument->faulty) {
      buffer->summed = checksum(&footprint, argument->plain, &buffer->sum) == READ_ALL;
      if (UNLIKELY(!buffer->summed))
        note_gap(MPIDBG_GAP_UNREADABLE);
    }
    buffer_claim(index, &footprint);
  }
}

bool check_scope(uint32_t buffer, const struct trace *now, uint32_t site) {
  const struct scope *scope = &buffer_private(buffer)->scope;
  if (LIKELY(!scope->slot || !scope_has_ended(scope, now)))
    return false;
  struct mpidbg_observation seen =
      observation_of_buffer(MPIDBG_OBSERVED_OUT_OF_SCOPE, buffer, site);
  seen.details.out_of_scope.frame_depth = scope_depth_in_site(scope);
  observation_report(&seen);
  buffer_unclaim(buffer);
  return true;
}

static void check_unchanged(uint32_t index, uint32_t site) {
  const struct buffer_private *buffer = buffer_private(index);
  struct footprint footprint;
  uint64_t sum = 0;
  if (!buffer->summed || buffer->argument.faulty || !buffer_footprint(index, &footprint))
    return;
  /* The program may have protected it since. */
  bool plain = buffer->argument.plain && pages_are_ordinary(footprint.low, footprint.high);
  enum reading reading = checksum(&footprint, plain, &sum);
  if (UNLIKELY(reading == READ_REFUSED)) {
    note_gap(MPIDBG_GAP_UNREADABLE);
  } else if (UNLIKELY(reading == READ_UNMAPPED || sum != buffer->sum)) {
    struct mpidbg_observation seen = observation_of_buffer(
        reading == READ_ALL ? MPIDBG_OBSERVED_CHANGED : MPIDBG_OBSERVED_UNMAPPED, index, site);
    observation_report(&seen);
  }
}

__attribute__((noinline, flatten)) void check_completion(uint32_t request, const struct call *call,
                                                         int64_t received) {
  for (uint32_t index = request_at(request)->buffers; index; index = buffer_at(index)->next) {
    const struct buffer_private *buffer = buffer_private(index);
    if (UNLIKELY(buffer->argument.oversized) && received >= 0) {
      struct mpidbg_observation seen = observation_of_buffer(0, index, request_at(request)->site);
      seen.posted.site = seen.site;
      overrun_settle(seen, &buffer->argument, received);
    }
    uint32_t site = call ? call->record->site : 0;
    if (buffer->claimed && !(call && check_scope(index, call->trace, site)))
      check_unchanged(index, site);
  }
}

void check_reception(const struct call *call, const MPI_Status *status) {
  const struct buffer_argument *argument =
      call->buffer_count ? &call_buffers()[call->buffer_count - 1] : NULL;
  if (argument && UNLIKELY(argument->oversized) && !(call->traits & CALL_POSTS)) {
    state_lock();
    overrun_settle(observation_of_call(0, call, argument->role), argument, status_bytes(status));
    state_unlock();
  }
}

void check_finalize(const struct call *call) {
  for (uint32_t index = 1; index < buffer_pool.table->used; index++)
    if (buffer_private(index)->claimed)
      check_scope(index, call->trace, call->record->site);
}
