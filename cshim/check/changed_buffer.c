/* Send buffers whose bytes are not the same at the end of the request as at its start. */
#include "check/checksum.h"
#include "heap/mprotected.h"
#include "mpi/events.h"
#include "record/buffer.h"
#include "record/observation.h"

RUNS_AFTER(out_of_scope); /* a frame that has returned changes as a matter of course */

static __attribute__((noinline)) enum reading sum_in_general(const struct buffer_private *buffer,
                                                             uint64_t *sum) {
  struct footprint footprint;
  if (!buffer_footprint(buffer->index, &footprint))
    return READ_REFUSED;
  int64_t piece = buffer->piece_bytes;
  if (piece) /* as they were summed */
    footprint.single = (struct mpidbg_run){footprint.low, piece, piece,
                                           (footprint.high - footprint.low) / piece, 0};
  /* The program may have protected it since. */
  return checksum(&footprint,
                  buffer->argument.plain && pages_are_ordinary(footprint.low, footprint.high), sum);
}

static inline enum reading sum_buffer(const struct buffer_private *buffer, uint64_t *sum) {
  const struct buffer_argument *argument = &buffer->argument;
  int64_t low = argument->bounds.low, high = argument->bounds.high;
  if (UNLIKELY(!argument->plain || buffer->piece_bytes || !argument->is_dense ||
               !checksum_is_short(high - low) || !pages_are_ordinary(low, high))) {
    uint64_t general = 0;
    enum reading reading = sum_in_general(buffer, &general);
    *sum = general;
    return reading;
  }
  *sum = checksum_of_short((const char *)low, high - low);
  return READ_ALL;
}

SUBSCRIBER(changed_buffer, on_buffer_started)(struct buffer_private *buffer) {
  buffer->summed = false;
  if (buffer->argument.role == MPIDBG_ROLE_SEND && LIKELY(!buffer->argument.faulty)) {
    buffer->summed = sum_buffer(buffer, &buffer->sum) == READ_ALL;
    if (UNLIKELY(!buffer->summed))
      note_gap(MPIDBG_GAP_UNREADABLE);
  }
}

SUBSCRIBER(changed_buffer, on_buffer_grown)(struct buffer_private *buffer) {
  struct range bounds = buffer->argument.bounds;
  if (buffer->summed)
    buffer->sum +=
        checksum_of_piece(bounds.low, bounds.high - buffer->piece_bytes, buffer->piece_bytes);
}

static RARE void report(const struct call *call, uint32_t buffer, enum reading reading) {
  if (reading == READ_REFUSED) {
    note_gap(MPIDBG_GAP_UNREADABLE);
    return;
  }
  struct mpidbg_observation seen = observation_of_buffer(
      reading == READ_ALL ? MPIDBG_OBSERVED_CHANGED : MPIDBG_OBSERVED_UNMAPPED, buffer,
      call ? call->record->site : 0);
  observation_report(&seen);
}

SUBSCRIBER(changed_buffer, on_buffer_completed)
(const struct call *call, struct buffer_private *buffer, int64_t received) {
  (void)received;
  if (!buffer->summed || UNLIKELY(!buffer->claimed || buffer->argument.faulty))
    return;
  uint64_t sum = 0;
  enum reading reading = sum_buffer(buffer, &sum);
  if (UNLIKELY(reading != READ_ALL || sum != buffer->sum))
    report(call, buffer->index, reading);
}
