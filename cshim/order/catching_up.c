#include "order/catching_up.h"

#include "comms/comm.h"
#include "mpi/events.h"
#include "order/log.h"

RUNS_AFTER(log);

static uint64_t logged_until; /* the number of the call in which the log last stopped */
static uint32_t stops;

SUBSCRIBER(catching_up, on_comm_forgotten)(uint32_t comm) {
  (void)comm;
  if (!action_log.is_on && stops != action_log.starts) {
    stops = action_log.starts;
    logged_until = self.record ? self.record->calls : 0;
  }
}

/* NULL if it has none, or if that is gone. */
static const struct mpidbg_comm *comm_of(const struct mpidbg_call *call) {
  const struct mpidbg_comm *comm = comm_at(id_index(call->arguments.comm));
  return call->arguments.comm && comm->id == call->arguments.comm && comm->kind ? comm : NULL;
}

static bool has_heard_nothing(const struct mpidbg_call *call) {
  const struct mpidbg_arguments *arguments = &call->arguments;
  const struct mpidbg_comm *comm = comm_of(call);
  if (arguments->comm)
    return comm && comm->size + comm->remote_size == 1;
  return !call->request_count && !arguments->unknown_requests && !arguments->recv.has;
}

static bool has_met_world(const struct mpidbg_call *call) {
  const struct mpidbg_comm *comm = comm_of(call);
  return comm && comm->identity && comm->size == header->size && call->arguments.ordinal &&
         !(call->arguments.send.has & MPIDBG_HAS_TAG) &&
         !(call->arguments.recv.has & MPIDBG_HAS_TAG) && !call->request &&
         call->state == MPIDBG_CALL_RETURNED;
}

/* Any collective counts as a barrier, as a program must not rely on one being none. */
static void log_meeting(const struct mpidbg_call *call) {
  struct mpidbg_action meeting = {.peer = MPIDBG_EVERY_RANK,
                                  .object = comm_of(call)->identity,
                                  .count = header->size,
                                  .position = (int64_t)call->arguments.ordinal};
  for (meeting.kind = MPIDBG_ACTION_GIVE; meeting.kind <= MPIDBG_ACTION_TAKE; meeting.kind++)
    log_append_slowly(meeting);
}

void catch_up(void) {
  if (action_log.is_on || header->tables[MPIDBG_TABLE_THREADS].used > 2)
    return;
  uint64_t number = self.record->calls - 1; /* the one before the present call */
  for (; number > logged_until; number--) {
    const struct mpidbg_call *call = &self.record->history[number % MPIDBG_HISTORY];
    if (call->number != number)
      return;
    if (has_heard_nothing(call))
      continue;
    if (has_met_world(call)) {
      log_switch_on();
      log_meeting(call);
    }
    return;
  }
  log_switch_on();
}
