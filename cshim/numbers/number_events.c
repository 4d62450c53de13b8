/* What the checks of numbers do at the recorder's events. It is on the fast path, so it only tests
 * a flag. */
#include "mpi/events.h"
#include "numbers/messages.h"
#include "numbers/origins.h"

/* A buffer that one of these finds faulty is not read. */
RUNS_AFTER(buffer_events);
RUNS_AFTER(out_of_scope);

SUBSCRIBER(number_events, on_call)(const struct call *call) {
  if (UNLIKELY(seeks))
    messages_scan_call(call);
}

SUBSCRIBER(number_events, on_data_moved)(const struct call *call, const MPI_Status *status) {
  if (UNLIKELY(seeks))
    messages_scan_returned(call, status);
}

SUBSCRIBER(number_events, on_buffer_started)(struct buffer_private *buffer) {
  if (UNLIKELY(seeks))
    messages_scan_started(buffer);
}

SUBSCRIBER(number_events, on_buffer_completed)
(const struct call *call, struct buffer_private *buffer, int64_t received) {
  (void)call;
  if (UNLIKELY(seeks))
    messages_scan_completed(buffer, received);
}

SUBSCRIBER(number_events, on_finalize)(const struct call *call) {
  (void)call;
  if (seeks & MPIDBG_SEEKS_NANS)
    origins_report_all();
}
