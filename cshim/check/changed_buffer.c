/* Send buffers whose bytes are not the same at the end of the request as at its start. */
#include "check/checksum.h"
#include "heap/mprotected.h"
#include "mpi/events.h"
#include "record/buffer.h"
#include "record/observation.h"

RUNS_AFTER(out_of_scope); /* a frame that has returned changes as a matter of course */

SUBSCRIBER(changed_buffer, on_buffer_started)(uint32_t index, const struct footprint *footprint) {
  struct buffer_private *buffer = buffer_private(index);
  buffer->summed = false;
  if (buffer->argument.role == MPIDBG_ROLE_SEND && !buffer->argument.faulty) {
    buffer->summed = checksum(footprint, buffer->argument.plain, &buffer->sum) == READ_ALL;
    if (UNLIKELY(!buffer->summed))
      note_gap(MPIDBG_GAP_UNREADABLE);
  }
}

SUBSCRIBER(changed_buffer, on_buffer_completed)
(const struct call *call, uint32_t index, int64_t received) {
  (void)received;
  const struct buffer_private *buffer = buffer_private(index);
  struct footprint footprint;
  uint64_t sum = 0;
  if (!buffer->claimed || !buffer->summed || buffer->argument.faulty ||
      !buffer_footprint(index, &footprint))
    return;
  /* The program may have protected it since. */
  bool plain = buffer->argument.plain && pages_are_ordinary(footprint.low, footprint.high);
  enum reading reading = checksum(&footprint, plain, &sum);
  if (UNLIKELY(reading == READ_REFUSED)) {
    note_gap(MPIDBG_GAP_UNREADABLE);
  } else if (UNLIKELY(reading == READ_UNMAPPED || sum != buffer->sum)) {
    struct mpidbg_observation seen = observation_of_buffer(
        reading == READ_ALL ? MPIDBG_OBSERVED_CHANGED : MPIDBG_OBSERVED_UNMAPPED, index,
        call ? call->record->site : 0);
    observation_report(&seen);
  }
}
