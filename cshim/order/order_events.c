/* What the log does at the recorder's events. It is on the fast path, so a program that has no
 * window only has a flag tested. */
#include "calls.h"
#include "comms/comm.h"
#include "mpi/events.h"
#include "order/log.h"
#include "order/meetings.h"
#include "order/windows.h"
#include "types/datatype.h"
#include "types/signature.h"

SUBSCRIBER(order_events, on_call)(const struct call *call) {
  if (UNLIKELY(action_log.is_on) && call->traits & (CALL_SENDS | CALL_JOINS | CALL_SYNCHRONISES))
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

SUBSCRIBER(order_events, on_counts_doubted)(bool is_lasting) { meetings_note_doubt(is_lasting); }

SUBSCRIBER(order_events, on_call_failed)(const struct call *call) {
  if (action_log.is_on && call->comm)
    log_append_slowly((struct mpidbg_action){.kind = MPIDBG_ACTION_BREAK});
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
  }
}

static inline void describe_accumulate(struct mpidbg_action *action, const struct call *call,
                                       uint32_t datatype) {
  const struct mpidbg_datatype *type = datatype_at(datatype);
  action->access = MPIDBG_ACCESS_ACCUMULATE;
  action->op = call->record->arguments.op;
  action->content = signature_hash(type->signature);
  /* The bytes of pairs do not tell where an element begins. */
  action->element_bytes = type->fields ? 1 : datatype_private(datatype)->element_bytes;
  if (call->record->arguments.recv.has)
    action->flags |= MPIDBG_IS_FETCH;
}

static inline void log_access(const struct call *call, const struct rma_access *access,
                              const struct logged_window *window) {
  const struct mpidbg_call *record = call->record;
  const struct mpidbg_comm *comm = comm_at(call->comm);
  const struct window_peer *peer = &window->peers[access->target];
  uint32_t datatype = datatype_find(access->datatype);
  struct mpidbg_action action = {
      .kind = MPIDBG_ACTION_ACCESS,
      .access = access->kind == RMA_GET ? MPIDBG_ACCESS_GET : MPIDBG_ACCESS_PUT,
      .flags = window->lock_on_all | peer->lock | (access->kind == RMA_GET ? MPIDBG_IS_FETCH : 0),
      .peer = peer->world_rank,
      .object = comm->identity,
      .site = record->site,
      .call = record->call,
      .length = (int64_t)((uint64_t)access->count * datatype_at(datatype)->size),
      .count = 1,
      .position = access->displacement,
      .epoch = comm->collectives,
  };
  action.flags |= action.length <= MPIDBG_SIGNAL_BYTES ? MPIDBG_IS_SMALL : 0;
  if (access->kind != RMA_PUT && access->kind != RMA_GET)
    describe_accumulate(&action, call, datatype);
  if (access->kind != RMA_PUT &&
      (CALL_FAMILIES[record->call] == CALL_FAMILIES[CALL_Rget] ||
       CALL_FAMILIES[record->call] == CALL_FAMILIES[CALL_Rget_accumulate]))
    action.ticket = log_ticket(record->arguments.recv.address);
  if (LIKELY(datatype_private(datatype)->dense))
    log_append(action);
  else
    windows_log_elements(action, access->count, datatype);
}

SUBSCRIBER(order_events, on_rma_access)(const struct call *call, const struct rma_access *access) {
  state_lock();
  const struct logged_window *window = logged_window(call->comm);
  if (LIKELY(window && (uint32_t)access->target < window->size && access->count > 0))
    log_access(call, access, window);
  state_unlock();
}

/* Fences are logged as the collectives that they are. */
SUBSCRIBER(order_events, on_window_synchronising)
(const struct call *call, const struct window_sync *sync) {
  enum window_sync_kind kind = sync->kind;
  if (action_log.is_on && (kind == SYNC_FLUSH || kind == SYNC_FLUSH_LOCAL || kind == SYNC_UNLOCK ||
                           kind == SYNC_POST || kind == SYNC_COMPLETE || kind == SYNC_MEMORY))
    windows_note_before(call, sync);
}

SUBSCRIBER(order_events, on_window_synchronised)
(const struct call *call, const struct window_sync *sync) {
  enum window_sync_kind kind = sync->kind;
  if (action_log.is_on && (kind == SYNC_LOCK || kind == SYNC_START || kind == SYNC_WAIT))
    windows_note_after(call, sync);
}
