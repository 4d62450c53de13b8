#include "order/claims.h"

#include "comms/comm.h"
#include "mpi/events.h"
#include "order/log.h"
#include "order/windows.h"

static void log_claim(const struct call *call, enum mpidbg_action_kind kind, int peer,
                      int64_t ordinal, int assertion) {
  const struct mpidbg_comm *window = comm_at(call->comm);
  log_append_slowly((struct mpidbg_action){
      .kind = kind,
      .peer = peer,
      .object = window->identity,
      .site = call->record->site,
      .call = call->record->call,
      .content = (assertion & MPI_MODE_NOCHECK ? MPIDBG_MODE_NOCHECK : 0) |
                 (assertion & MPI_MODE_NOPUT ? MPIDBG_MODE_NOPUT : 0) |
                 (assertion & MPI_MODE_NOPRECEDE ? MPIDBG_MODE_NOPRECEDE : 0) |
                 (assertion & MPI_MODE_NOSUCCEED ? MPIDBG_MODE_NOSUCCEED : 0),
      .position = ordinal,
      .epoch = window->collectives,
  });
}

void claims_note_fence(const struct call *call, int assertion) {
  state_lock();
  if (logged_window(call->comm))
    log_claim(call, MPIDBG_ACTION_FENCE, MPIDBG_EVERY_RANK,
              (int64_t)call->record->arguments.ordinal, assertion);
  state_unlock();
}

SUBSCRIBER(claims, on_epoch_counted)
(const struct call *call, const struct mpidbg_counter *counter, int assertion) {
  bool posts = counter->kind == MPIDBG_COUNTER_EXPOSED;
  if (logged_window(call->comm))
    log_claim(call, posts ? MPIDBG_ACTION_POST : MPIDBG_ACTION_START, counter->peer, counter->count,
              assertion);
}

static void log_attachment(const struct call *call, uint32_t window, enum mpidbg_action_kind kind,
                           uintptr_t base, int64_t bytes) {
  if (logged_window(window))
    log_append_slowly((struct mpidbg_action){.kind = kind,
                                             .object = comm_at(window)->identity,
                                             .site = call->record->site,
                                             .call = call->record->call,
                                             .length = bytes,
                                             .offset = (int64_t)base});
}

RUNS_AFTER(windows);

SUBSCRIBER(claims, on_window_created)
(const struct call *call, MPI_Win window, const struct window_memory *memory) {
  if (memory->flavour != WINDOW_DYNAMIC)
    return;
  state_lock();
  log_attachment(call, comm_find(WINDOW_KEY(window)), MPIDBG_ACTION_ATTACH, 0, -1);
  state_unlock();
}

SUBSCRIBER(claims, on_window_attached)
(const struct call *call, const struct window_memory *memory) {
  state_lock();
  log_attachment(call, call->comm, MPIDBG_ACTION_ATTACH, memory->base, MAX(memory->bytes, 0));
  state_unlock();
}

SUBSCRIBER(claims, on_window_detached)(const struct call *call, uintptr_t base) {
  state_lock();
  log_attachment(call, call->comm, MPIDBG_ACTION_DETACH, base, 0);
  state_unlock();
}
