/* What the watch does at the recorder's events. It is on the fast path, so it only tests a flag. */
#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/request.h"
#include "watch/debugger.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"

SUBSCRIBER(watch_events, on_request_started)(uint32_t request) {
  if (UNLIKELY(watch_is_on())) {
    watched_follow_control();
    watched_update_request(request);
  }
}

static RARE void stop_watching(uint32_t request) {
  buffers_unclaim(request_at(request)->buffers); /* which level `record` does not do by itself */
  debugger_request_over(request_at(request)->number);
}

SUBSCRIBER(watch_events, on_request_ended)(uint32_t request) {
  if (UNLIKELY(watch_is_on()))
    stop_watching(request);
}

SUBSCRIBER(watch_events, on_buffer_released)(uint32_t buffer) {
  if (UNLIKELY(buffer_private(buffer)->watch_slot))
    watched_remove(buffer);
}

SUBSCRIBER(watch_events, on_mpi_bypassed)(void) { watch_stop(); }

SUBSCRIBER(watch_events, on_shim_entered)(bool *paused) {
  *paused = watch_is_on() && watch_pause();
}

SUBSCRIBER(watch_events, on_shim_left)(bool paused) {
  if (paused)
    watch_resume();
}
