/* Persistent requests that are started after their heap block was freed. */
#include "heap/region.h"
#include "mpi/events.h"
#include "record/observation.h"
#include "record/request.h"

SUBSCRIBER(dangling, on_buffer_restarted)
(const struct call *call, uint32_t buffer, const struct footprint *footprint,
 const struct region *region) {
  (void)call, (void)footprint;
  struct buffer_argument *argument = &buffer_private(buffer)->argument;
  if (LIKELY(!argument->on_heap || region->kind != REGION_UNKNOWN || argument->faulty))
    return;
  uint32_t made_at = request_at(buffer_at(buffer)->request)->site;
  struct mpidbg_observation seen = observation_of_buffer(MPIDBG_OBSERVED_DANGLING, buffer, made_at);
  observation_report(&seen);
  argument->faulty = true;
}
