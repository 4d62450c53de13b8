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

__attribute__((noinline, flatten)) void check_pieces(const struct call *call) {
  for (uint32_t i = 0; i < call->piece_count; i++) {
    struct piece *piece = &call_pieces()[i];
    struct footprint footprint;
    if (UNLIKELY(!piece_footprint(piece, &footprint))) {
      overrun_check_null(call, piece);
      continue;
    }
    overrun_check(call, piece, &footprint);
    /* A buffer that overruns meets its neighbours as a matter of course. */
    if (!piece->faulty && !(call->traits & CALL_PERSISTENT))
      overlap_check(call, NULL, piece, &footprint);
  }
  /* Programs compare and swap into one variable, and MPI libraries allow it. */
  if (call->piece_count > 1 && !call_pieces()[0].faulty && !call_pieces()[1].faulty &&
      !(call->comm && comm_at(call->comm)->kind == MPIDBG_COMM_WINDOW))
    overlap_check_within(call);
}

__attribute__((noinline, flatten)) void check_activation(uint32_t request,
                                                         const struct call *call) {
  bool persistent = request_at(request)->flags & MPIDBG_REQUEST_PERSISTENT;
  for (uint32_t index = request_at(request)->buffers; index; index = buffer_at(index)->next) {
    struct buffer_private *buffer = buffer_private(index);
    struct piece *piece = &buffer->piece;
    struct footprint footprint;
    buffer->summed = false;
    if (!buffer_footprint(index, &footprint))
      continue;
    if (persistent) {
      struct mpidbg_operation current = operation_of_buffer(index);
      const struct region *region = region_of(footprint.low);
      piece->plain = region_is_plain(region, footprint.low, footprint.high);
      piece->inflight_slot =
          buffer->claimed ? piece->inflight_slot : inflight_slot(region, footprint.high);
      if (piece->on_heap && region->kind == REGION_UNKNOWN && !piece->faulty) {
        struct mpidbg_finding finding =
            finding_about(MPIDBG_FINDING_DANGLING, index, request_at(request)->site);
        finding_report(&finding);
        piece->faulty = true;
      }
      if (!piece->faulty)
        overlap_check(call, &current, piece, &footprint);
    }
    if (piece->role == MPIDBG_ROLE_SEND && !piece->faulty) {
      buffer->summed = checksum(&footprint, piece->plain, &buffer->sum) == READ_ALL;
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
  struct mpidbg_finding finding = finding_about(MPIDBG_FINDING_SCOPE, buffer, site);
  finding.offset = scope_depth_in_site(scope);
  finding_report(&finding);
  buffer_unclaim(buffer);
  return true;
}

static void check_unchanged(uint32_t index, uint32_t site) {
  const struct buffer_private *buffer = buffer_private(index);
  struct footprint footprint;
  uint64_t sum = 0;
  if (!buffer->summed || buffer->piece.faulty || !buffer_footprint(index, &footprint))
    return;
  /* The program may have protected it since. */
  bool plain = buffer->piece.plain && pages_are_ordinary(footprint.low, footprint.high);
  enum reading reading = checksum(&footprint, plain, &sum);
  if (UNLIKELY(reading == READ_REFUSED)) {
    note_gap(MPIDBG_GAP_UNREADABLE);
  } else if (UNLIKELY(reading == READ_UNMAPPED || sum != buffer->sum)) {
    struct mpidbg_finding finding = finding_about(
        reading == READ_ALL ? MPIDBG_FINDING_CHANGED : MPIDBG_FINDING_UNMAPPED, index, site);
    finding_report(&finding);
  }
}

__attribute__((noinline, flatten)) void check_completion(uint32_t request, const struct call *call,
                                                         int64_t received) {
  for (uint32_t index = request_at(request)->buffers; index; index = buffer_at(index)->next) {
    const struct buffer_private *buffer = buffer_private(index);
    if (UNLIKELY(buffer->piece.oversized) && received >= 0) {
      struct mpidbg_finding finding = finding_about(0, index, request_at(request)->site);
      finding.posted.site = finding.site;
      overrun_settle(finding, &buffer->piece, received);
    }
    uint32_t site = call ? call->record->site : 0;
    if (buffer->claimed && !(call && check_scope(index, call->trace, site)))
      check_unchanged(index, site);
  }
}

void check_reception(const struct call *call, const MPI_Status *status) {
  const struct piece *piece = call->piece_count ? &call_pieces()[call->piece_count - 1] : NULL;
  if (piece && UNLIKELY(piece->oversized) && !(call->traits & CALL_POSTS)) {
    state_lock();
    overrun_settle(finding_about_call(0, call, piece->role), piece, status_bytes(status));
    state_unlock();
  }
}

void check_finalize(const struct call *call) {
  for (uint32_t index = 1; index < buffer_pool.table->used; index++)
    if (buffer_private(index)->claimed)
      check_scope(index, call->trace, call->record->site);
}
