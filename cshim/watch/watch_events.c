/* What the watch does at the recorder's events. It is on the fast path, so it only tests a flag. */
#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/request.h"
#include "watch/debugger.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"
#include "watch/watched_window.h"

SUBSCRIBER(watch_events, on_request_started)(const struct request_private *request) {
  if (UNLIKELY(watch_is_on())) {
    watched_follow_control();
    watched_update_request(request->index);
  }
}

static RARE void stop_watching(const struct request_private *request) {
  buffers_unclaim(request->buffers); /* which level `record` does not do by itself */
  debugger_request_over(request->record->number);
}

SUBSCRIBER(watch_events, on_request_ended)(const struct request_private *request) {
  if (UNLIKELY(watch_is_on()))
    stop_watching(request);
}

SUBSCRIBER(watch_events, on_buffer_released)(const struct buffer_private *buffer) {
  if (UNLIKELY(buffer->watch_slot))
    watched_remove(buffer->index);
}

SUBSCRIBER(watch_events, on_rma_access)(const struct call *call, const struct rma_access *access) {
  (void)access;
  if (UNLIKELY(level == MPIDBG_LEVEL_WATCH) && call->comm)
    watched_windows_log_buffers(call);
}

SUBSCRIBER(watch_events, on_mpi_bypassed)(void) { watch_stop(); }

SUBSCRIBER(watch_events, on_shim_entered)(bool *paused) {
  *paused = watch_is_on() && watch_pause();
}

SUBSCRIBER(watch_events, on_shim_left)(bool paused) {
  if (paused)
    watch_resume();
}
