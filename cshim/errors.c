#include "errors.h"

#include "calls.h"
#include "comm.h"
#include "debugger.h"
#include "finding.h"
#include "ledger.h"
#include "request.h"
#include "site.h"
#include "watch.h"

#include <stdarg.h>

static MPI_Errhandler for_comms, for_windows;
static MPI_Errhandler by_default; /* for communicators whose handler the program has never set */
static bool standing_in;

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

static void note_fatal(int code, void *pc) {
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

#ifdef OPEN_MPI
/* Open MPI's own handler is a function, and prints the name of the call that comes with `more`. */
#define HAND_OVER(kind, object, code, more)                                                        \
  do {                                                                                             \
    void (*fatal)(void *, int *, ...) =                                                            \
        binding_next("ompi_mpi_errors_are_fatal_" #kind "_handler");                               \
    if (fatal)                                                                                     \
      fatal(object, code, va_arg(more, const char *), NULL);                                       \
  } while (0)
#else
/* With threads, MPICH 4.0 runs a handler inside its lock, and asserts if that calls MPI. So the
 * error is raised again as one that no handler may see, by the functions that it exports for ROMIO.
 */
static void abort_inside_lock(int code) {
  int (*make_code)(int, int, const char *, int, int, const char *, const char *, ...) =
      binding_next("MPIR_Err_create_code");
  int (*raise_error)(void *, const char *, int) = binding_next("MPIR_Err_return_comm");
  if (make_code && raise_error && header->thread_multiple)
    raise_error(NULL, "MPI", make_code(code, true, "MPI", 0, MPI_ERR_OTHER, "**fail", NULL));
}
#define HAND_OVER(kind, object, code, more) abort_inside_lock(*(code))
#endif

static void end_of_comm_error(MPI_Comm *comm, int *code, va_list more) {
  (void)more;
  HAND_OVER(comm, comm, code, more);
  mpi.Comm_set_errhandler(*comm, mpi.errors_are_fatal);
  mpi.Comm_call_errhandler(*comm, *code);
}

static void on_comm_error(MPI_Comm *comm, int *code, ...) {
  va_list more;
  va_start(more, code);
  note_fatal(*code, __builtin_return_address(0));
  end_of_comm_error(comm, code, more);
  va_end(more);
}

/* In MPICH, an object whose handler was never set has none, and uses what MPI_COMM_SELF has at the
 * time, or else MPI_COMM_WORLD. So only the latter gets ours, and those that inherit it from there
 * have to be sent back. */
#ifdef MPICH
enum { FALLS_BACK = true };
#else
enum { FALLS_BACK = false };
#endif

static struct fallback {
  bool is_set;
  MPI_Errhandler handler;
} of_self, of_world;

static void on_default_error(MPI_Comm *comm, int *code, ...) {
  const struct fallback *fallback = of_self.is_set ? &of_self : &of_world;
  if (FALLS_BACK && *comm != mpi.comm_world && fallback->is_set &&
      fallback->handler != mpi.errors_are_fatal) {
    if (fallback->handler != mpi.errors_return)
      mpi.Comm_call_errhandler(of_self.is_set ? mpi.comm_self : mpi.comm_world, *code);
    return;
  }
  va_list more;
  va_start(more, code);
  note_fatal(*code, __builtin_return_address(0));
  end_of_comm_error(comm, code, more);
  va_end(more);
}

static void on_window_error(MPI_Win *window, int *code, ...) {
  va_list more;
  va_start(more, code);
  note_fatal(*code, __builtin_return_address(0));
  HAND_OVER(win, window, code, more);
  va_end(more);
  mpi.Win_set_errhandler(*window, mpi.errors_are_fatal);
  mpi.Win_call_errhandler(*window, *code);
}

void errors_init(void) {
  standing_in = mpi.Comm_create_errhandler(on_comm_error, &for_comms) == MPI_SUCCESS &&
                mpi.Comm_create_errhandler(on_default_error, &by_default) == MPI_SUCCESS &&
                mpi.Win_create_errhandler(on_window_error, &for_windows) == MPI_SUCCESS;
}

static void adopt(MPI_Comm comm, MPI_Errhandler ours) {
  MPI_Errhandler present = mpi.errors_are_fatal;
  if (!standing_in || comm == mpi.comm_null)
    return;
  mpi.Comm_get_errhandler(comm, &present); /* the launcher may have chosen another */
  if (present == mpi.errors_are_fatal)
    mpi.Comm_set_errhandler(comm, ours);
  mpi.Errhandler_free(&present);
}

void errors_adopt_predefined(void) {
  adopt(mpi.comm_world, by_default);
  if (!FALLS_BACK)
    adopt(mpi.comm_self, by_default);
}

void errors_adopt_comm(MPI_Comm comm) { adopt(comm, for_comms); }

void errors_adopt_window(MPI_Win window) {
  if (standing_in && !FALLS_BACK)
    mpi.Win_set_errhandler(window, for_windows);
}

void errors_deinit(void) {
  if (standing_in) {
    standing_in = false;
    mpi.Errhandler_free(&(MPI_Errhandler){for_comms});
    mpi.Errhandler_free(&(MPI_Errhandler){by_default});
    mpi.Errhandler_free(&(MPI_Errhandler){for_windows});
  }
}

static MPI_Errhandler instead_of(MPI_Errhandler handler, MPI_Errhandler ours) {
  return standing_in && handler == mpi.errors_are_fatal ? ours : handler;
}

int wrap_Comm_set_errhandler(struct call *call, MPI_Comm comm, MPI_Errhandler handler) {
  int result = REAL(call, Comm_set_errhandler)(comm, instead_of(handler, for_comms));
  bool is_ours = standing_in && handler == for_comms; /* as another tool passes it on */
  if (result == MPI_SUCCESS && (comm == mpi.comm_self || comm == mpi.comm_world))
    *(comm == mpi.comm_self ? &of_self : &of_world) =
        (struct fallback){true, is_ours ? mpi.errors_are_fatal : handler};
  return result;
}

int wrap_Win_set_errhandler(struct call *call, MPI_Win window, MPI_Errhandler handler) {
  return REAL(call, Win_set_errhandler)(window, instead_of(handler, for_windows));
}

/* The program will free what it gets, so the reference has to be a real one. */
#define DISGUISE(Kind, object, handler)                                                            \
  do {                                                                                             \
    MPI_Errhandler ours = *(handler);                                                              \
    mpi.Kind##_set_errhandler(object, mpi.errors_are_fatal);                                       \
    mpi.Kind##_get_errhandler(object, handler);                                                    \
    mpi.Kind##_set_errhandler(object, ours);                                                       \
    mpi.Errhandler_free(&ours);                                                                    \
  } while (0)

int wrap_Comm_get_errhandler(struct call *call, MPI_Comm comm, MPI_Errhandler *handler) {
  int result = REAL(call, Comm_get_errhandler)(comm, handler);
  if (result == MPI_SUCCESS && standing_in && (*handler == for_comms || *handler == by_default))
    DISGUISE(Comm, comm, handler);
  return result;
}

int wrap_Win_get_errhandler(struct call *call, MPI_Win window, MPI_Errhandler *handler) {
  int result = REAL(call, Win_get_errhandler)(window, handler);
  if (result == MPI_SUCCESS && standing_in && *handler == for_windows)
    DISGUISE(Win, window, handler);
  return result;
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
