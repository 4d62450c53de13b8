#include "record/errors.h"

#include "calls.h"
#include "comms/comm.h"
#include "record/debugger.h"
#include "record/message_counts.h"
#include "record/observation.h"
#include "record/request.h"
#include "stack/site.h"
#include "watch/watch.h"

static int class_of(int code) {
  int kind = MPI_ERR_UNKNOWN;
  mpi.Error_class(code, &kind);
  return kind;
}

bool error_is_truncation(int code) { return class_of(code) == MPI_ERR_TRUNCATE; }

static void report(struct mpidbg_finding finding, int code) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  mpi.Error_string(code, text, &length);
  finding.offset = code;
  finding.bytes = error_is_truncation(code) || class_of(code) == MPI_ERR_IN_STATUS;
  state_lock();
  finding_report_named(&finding, text);
  state_unlock();
}

void errors_note_fatal(int code, void *pc) {
  static _Thread_local bool noting __attribute__((tls_model("initial-exec")));
  if (!recording || self.locked || noting)
    return;
  noting = true; /* for good, since the job ends here */
  if (watch_is_on())
    watch_pause();
  struct mpidbg_finding finding = {.kind = MPIDBG_FINDING_FATAL};
  if (self.call)
    finding = finding_about_call(MPIDBG_FINDING_FATAL, self.call, MPIDBG_ROLE_RECV);
  else
    finding.site = site_here((uintptr_t)pc);
  report(finding, code);
  debugger_hold_abort();
}

uint32_t errors_begin_late_call(unsigned id, uintptr_t pc) {
  if (!mpidbg_state || header->phase != MPIDBG_PHASE_FINALIZED || watch_is_forked() || self.locked)
    return 0;
  struct mpidbg_finding finding = {.kind = MPIDBG_FINDING_LATE, .site = site_here(pc)};
  finding.posted.call = id;
  state_lock();
  uint32_t index = finding_report(&finding);
  state_unlock();
  return index;
}

void errors_end_late_call(uint32_t finding) {
  if (!finding)
    return;
  state_lock();
  finding_withdraw(finding);
  state_unlock();
}

void errors_note_abort(const struct call *call, int code) {
  struct mpidbg_finding finding = finding_about_call(MPIDBG_FINDING_ABORT, call, MPIDBG_ROLE_SEND);
  finding.offset = code;
  finding_report(&finding);
}

void errors_note_nested_abort(const struct call *call, int code) {
  /* Another tool passes the program's call on under its other name. */
  if (self.locked || !self.call || !call_is_nested(call) || self.call->record->call == CALL_Abort)
    return;
  struct mpidbg_finding finding = {.kind = MPIDBG_FINDING_ABORT, .site = site_here(call->pc)};
  finding.offset = code;
  state_lock();
  finding_report(&finding);
  state_unlock();
  debugger_hold_abort();
}

void errors_note_truncation(struct mpidbg_operation receive, struct receipt receipt) {
  struct mpidbg_finding finding = {.kind = MPIDBG_FINDING_TRUNCATED, .site = receive.site};
  finding.posted = receive;
  finding.posted.arguments.ordinal = ledger_receive(&receive.arguments, receipt);
  finding.posted.arguments.recv.peer = receipt.source;
  finding.posted.arguments.recv.tag = receipt.tag;
  finding_report(&finding);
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
      ledger_take_back_send(&record->arguments, record->site, record->call);
    return;
  }
  if (call->traits & CALL_SENDS && !error_is_truncation(code))
    ledger_doubt_message(&record->arguments, MPIDBG_ROLE_SEND, record->site, MPIDBG_CAUSE_ERROR);
  if (call->traits & CALL_RECEIVES)
    ledger_doubt_message(&record->arguments, MPIDBG_ROLE_RECV, record->site, MPIDBG_CAUSE_ERROR);
}

static void settle_collective(const struct call *call, int code) {
  /* The members of a call on a file all take part, and may then get errors of different kinds. */
  if (call->record->call == CALL_File_open)
    comm_not_made(call);
  else if (call->comm && comm_at(call->comm)->kind == MPIDBG_COMM_FILE)
    return;
  else if (is_refusal(code))
    ledger_take_back_collective(call);
  else if (!error_is_truncation(code))
    ledger_doubt(call->comm, MPIDBG_TALLY_DOUBTED_COLLECTIVES, MPIDBG_CAUSE_ERROR);
}

/* Brings the tallies into line with what a failed call has done, and doubts only the rest. */
static void settle(const struct call *call, int code) {
  if (call->traits & (CALL_SENDS | CALL_RECEIVES)) {
    if (!(call->traits & CALL_PERSISTENT))
      settle_message(call, code);
  } else if (call->traits & CALL_JOINS) {
    settle_collective(call, code);
  } else if (call->traits & CALL_SYNCHRONISES) {
    ledger_doubt(call->comm, MPIDBG_TALLY_DOUBTED_MESSAGES, MPIDBG_CAUSE_ERROR);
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
      status && record->arguments.recv.has & MPIDBG_HAS_TAG && error_is_truncation(code);
  change_begin();
  if (truncated)
    errors_note_truncation(operation_of_call(call, MPIDBG_ROLE_RECV),
                           (struct receipt){record->site, record->call, self.index, 0,
                                            status->MPI_SOURCE, status->MPI_TAG, -1});
  else if (record->state != MPIDBG_CALL_ABANDONED)
    settle(call, code);
  call->record->state = MPIDBG_CALL_FAILED;
  change_end();
  if (!truncated)
    report(finding_about_call(MPIDBG_FINDING_FAILED, call, MPIDBG_ROLE_RECV), code);
}
