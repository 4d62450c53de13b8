#include "record/errors.h"

#include "calls.h"
#include "comms/comm.h"
#include "mpi/events.h"
#include "record/collective_counts.h"
#include "record/doubts.h"
#include "record/message_counts.h"
#include "record/observation.h"
#include "record/request_end.h"

static int class_of(int code) {
  int kind = MPI_ERR_UNKNOWN;
  mpi.Error_class(code, &kind);
  return kind;
}

bool errors_is_truncation(int code) { return class_of(code) == MPI_ERR_TRUNCATE; }

void errors_report(struct mpidbg_observation seen, int code) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  mpi.Error_string(code, text, &length);
  seen.details.fatal_error = (struct mpidbg_mpi_error){
      .code = code,
      .may_be_truncation = errors_is_truncation(code) || class_of(code) == MPI_ERR_IN_STATUS};
  state_lock();
  observation_report_message(&seen, text);
  on_error(&seen.posted);
  state_unlock();
}

static void note_truncation(struct mpidbg_operation receive, struct receipt receipt) {
  struct mpidbg_observation seen = {.kind = MPIDBG_OBSERVED_TRUNCATED, .site = receive.site};
  seen.posted = receive;
  seen.posted.arguments.ordinal = counts_add_receive(&receive.arguments, receipt, NULL);
  seen.posted.arguments.recv.peer = receipt.source;
  seen.posted.arguments.recv.tag = receipt.tag;
  observation_report(&seen);
}

/* MPI checks a call's arguments before it does anything else. */
static bool is_refusal(int code) {
  static const int kinds[] = {MPI_ERR_BUFFER, MPI_ERR_COUNT,    MPI_ERR_TYPE, MPI_ERR_TAG,
                              MPI_ERR_COMM,   MPI_ERR_RANK,     MPI_ERR_ROOT, MPI_ERR_GROUP,
                              MPI_ERR_OP,     MPI_ERR_TOPOLOGY, MPI_ERR_DIMS, MPI_ERR_ARG};
  int kind = class_of(code);
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (kind == kinds[i])
      return true;
  return false;
}

static void settle_message(const struct call *call, int code) {
  const struct mpidbg_call *record = call->record;
  if (is_refusal(code)) {
    if (call->traits & CALL_SENDS)
      counts_take_back_send(&record->arguments, record->site, record->call);
    return;
  }
  if (call->traits & CALL_SENDS && !errors_is_truncation(code))
    doubt_message(&record->arguments, MPIDBG_ROLE_SEND, record->site, MPIDBG_CAUSE_ERROR);
  if (call->traits & CALL_RECEIVES)
    doubt_message(&record->arguments, MPIDBG_ROLE_RECV, record->site, MPIDBG_CAUSE_ERROR);
}

static void settle_collective(const struct call *call, int code) {
  /* The members of a call on a file all take part, and may then get errors of different kinds. */
  if (call->record->call == CALL_File_open)
    comm_not_made(call);
  else if (call->comm && comm_at(call->comm)->kind == MPIDBG_COMM_FILE)
    return;
  else if (is_refusal(code))
    counts_take_back_collective(call);
  else if (!errors_is_truncation(code))
    doubt_comm(call->comm, MPIDBG_COUNTER_DOUBTED_COLLECTIVES, MPIDBG_CAUSE_ERROR);
}

/* Brings the counters into line with what a failed call has done, and doubts only the rest. */
static void settle(const struct call *call, int code) {
  on_call_failed(call);
  if (call->traits & (CALL_SENDS | CALL_RECEIVES)) {
    if (!(call->traits & CALL_PERSISTENT))
      settle_message(call, code);
  } else if (call->traits & CALL_JOINS) {
    settle_collective(call, code);
  } else if (call->traits & CALL_SYNCHRONISES) {
    doubt_comm(call->comm, MPIDBG_COUNTER_DOUBTED_MESSAGES, MPIDBG_CAUSE_ERROR);
  }
}

void errors_before_handler(const struct call *call, int code) {
  change_begin();
  if (call->record->state != MPIDBG_CALL_ABANDONED)
    settle(call, code);
  if (call->record->request_count)
    requests_lose_awaited();
  call->record->state = MPIDBG_CALL_ABANDONED;
  change_end();
}

void errors_returned(const struct call *call, int code, const MPI_Status *status) {
  const struct mpidbg_call *record = call->record;
  bool truncated =
      status && record->arguments.recv.has & MPIDBG_HAS_TAG && errors_is_truncation(code);
  change_begin();
  if (truncated)
    note_truncation(operation_of_call(call, MPIDBG_ROLE_RECV),
                    (struct receipt){record->site, record->call, self.index, 0, status->MPI_SOURCE,
                                     status->MPI_TAG, -1});
  else if (record->state != MPIDBG_CALL_ABANDONED)
    settle(call, code);
  call->record->state = MPIDBG_CALL_FAILED;
  change_end();
  if (!truncated)
    errors_report(observation_of_call(MPIDBG_OBSERVED_RETURNED_ERROR, call, MPIDBG_ROLE_RECV),
                  code);
}

void errors_request_failed(uint32_t index, int code, const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  if (request->state != MPIDBG_REQUEST_ACTIVE)
    return;
  struct mpidbg_operation receive = operation_of_request(index, MPIDBG_ROLE_RECV);
  if (status && request_private(index)->traits & CALL_RECEIVES && errors_is_truncation(code))
    note_truncation(
        receive, request_receipt(request_private(index), status->MPI_SOURCE, status->MPI_TAG, -1));
  else
    request_lose_end(request_private(index), MPIDBG_CAUSE_ERROR);
  request_deactivate(request_private(index));
}
