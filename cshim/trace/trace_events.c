/* What tracing and steering do at the recorder's events. It is on the fast path, so it only tests a
 * flag. */
#include "mpi/events.h"
#include "trace/interposer.h"
#include "trace/steering.h"

/* A buffer that one of these finds faulty is not read. */
RUNS_AFTER(buffer_events);
RUNS_AFTER(out_of_scope);

SUBSCRIBER(trace_events, on_call)(const struct call *call) {
  if (UNLIKELY(steering))
    steer_call((struct call *)call);
}

SUBSCRIBER(trace_events, on_data_moved)(const struct call *call, const MPI_Status *status) {
  if (UNLIKELY(steering))
    steer_return(call, status);
}

SUBSCRIBER(trace_events, on_request_started)(const struct request_private *request) {
  if (UNLIKELY(steering))
    steer_start((struct request_private *)request);
}

SUBSCRIBER(trace_events, on_request_completed)
(const struct request_private *request, const MPI_Status *status) {
  if (UNLIKELY(steering))
    steer_completion(request, status);
}
