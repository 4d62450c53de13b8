/* What the log does at the recorder's events. It is on the fast path, so a program that has no
 * window only has a flag tested. */
#include "mpi/events.h"
#include "order/claims.h"
#include "order/files.h"
#include "order/log.h"
#include "order/meetings.h"
#include "order/windows.h"

SUBSCRIBER(order_events, on_call)(const struct call *call) {
  /* Of those that synchronise only some ranks, just a window's follow plans. */
  if (UNLIKELY(action_log.is_on) &&
      call->traits & (CALL_SENDS | CALL_JOINS | (call->plan ? 0 : CALL_SYNCHRONISES)))
    meetings_note_call(call);
}

SUBSCRIBER(order_events, on_message_sent)(const struct mpidbg_channel *channel) {
  if (UNLIKELY(action_log.is_on))
    meetings_note_send(channel);
}

SUBSCRIBER(order_events, on_message_received)
(const struct mpidbg_arguments *arguments, const struct mpidbg_channel *channel, unsigned call,
 uint64_t posted) {
  if (UNLIKELY(action_log.is_on))
    meetings_note_receive(arguments, channel, call, posted);
}

static __attribute__((noinline)) void note_locked(void (*note)(const struct call *),
                                                  const struct call *call) {
  state_lock();
  if (action_log.is_on)
    note(call);
  state_unlock();
}

SUBSCRIBER(order_events, on_message_probed)(const struct call *call) {
  if (UNLIKELY(action_log.is_on))
    note_locked(meetings_note_probe, call);
}

SUBSCRIBER(order_events, on_collective_left)(const struct call *call) {
  if (UNLIKELY(action_log.is_on))
    note_locked(meetings_note_return, call);
}

SUBSCRIBER(order_events, on_counts_doubted)(enum mpidbg_counter_kind kind) {
  meetings_note_doubt(kind);
}

SUBSCRIBER(order_events, on_call_failed)(const struct call *call) {
  if (action_log.is_on && call->comm)
    log_append_slowly(
        (struct mpidbg_action){.kind = MPIDBG_ACTION_BREAK, .call = call->record->call});
}

static inline bool has_handle(const struct request_private *request) {
  return !(request->record->flags & MPIDBG_REQUEST_NO_HANDLE);
}

SUBSCRIBER(order_events, on_request_started)(const struct request_private *request) {
  if (UNLIKELY(action_log.is_on) && has_handle(request))
    meetings_note_start(request);
}

SUBSCRIBER(order_events, on_request_ended)(const struct request_private *request) {
  if (UNLIKELY(action_log.is_on) && has_handle(request)) {
    meetings_note_end(request);
    windows_note_end(request);
    files_note_end(request);
  }
}

SUBSCRIBER(order_events, on_rma_access)(const struct call *call, const struct rma_access *access) {
  state_lock();
  if (!log_repeat(key_of_access(call, access), access->displacement))
    windows_note_access(call, *access);
  state_unlock();
}

/* Fences are logged as the collectives that they are. */
SUBSCRIBER(order_events, on_window_synchronising)
(const struct call *call, const struct window_sync *sync) {
  if (sync->kind == SYNC_FENCE && action_log.is_on)
    claims_note_fence(call, sync->assertion);
  enum window_sync_kind kind = sync->kind;
  if (kind == SYNC_FLUSH || kind == SYNC_FLUSH_LOCAL) {
    state_lock();
    if (!log_repeat(key_of_flush(call, sync), 0))
      windows_note_flush(call, *sync);
    state_unlock();
  } else if (action_log.is_on && (kind == SYNC_UNLOCK || kind == SYNC_POST ||
                                  kind == SYNC_COMPLETE || kind == SYNC_MEMORY)) {
    windows_note_before(call, sync);
  }
}

SUBSCRIBER(order_events, on_window_synchronised)
(const struct call *call, const struct window_sync *sync) {
  enum window_sync_kind kind = sync->kind;
  if (action_log.is_on && (kind == SYNC_LOCK || kind == SYNC_START || kind == SYNC_WAIT))
    windows_note_after(call, sync);
}
