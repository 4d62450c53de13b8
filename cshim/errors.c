#include "errors.h"

#include "calls.h"
#include "comm.h"
#include "debugger.h"
#include "finding.h"
#include "ledger.h"
#include "site.h"
#include "watch.h"

#include <stdarg.h>

static MPI_Errhandler for_comms, for_windows;
static bool standing_in;

bool error_is_truncation(int code) {
  int kind = MPI_SUCCESS;
  return mpi.Error_class(code, &kind) == MPI_SUCCESS && kind == MPI_ERR_TRUNCATE;
}

static void report(struct mpidbg_finding finding, int code) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  mpi.Error_string(code, text, &length);
  finding.offset = code;
  finding.bytes = error_is_truncation(code);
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

/* Open MPI's own handler is a function, and prints the name of the call that comes with `more`. */
#ifdef OPEN_MPI
#define HAND_OVER(kind, object, code, more)                                                        \
  do {                                                                                             \
    void (*fatal)(void *, int *, ...) =                                                            \
        binding_next("ompi_mpi_errors_are_fatal_" #kind "_handler");                               \
    if (fatal)                                                                                     \
      fatal(object, code, va_arg(more, const char *), NULL);                                       \
  } while (0)
#else
#define HAND_OVER(kind, object, code, more) (void)0
#endif

static void on_comm_error(MPI_Comm *comm, int *code, ...) {
  va_list more;
  va_start(more, code);
  note_fatal(*code, __builtin_return_address(0));
  HAND_OVER(comm, comm, code, more);
  va_end(more);
  mpi.Comm_set_errhandler(*comm, mpi.errors_are_fatal);
  mpi.Comm_call_errhandler(*comm, *code);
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

static void adopt_comm(MPI_Comm comm) {
  MPI_Errhandler present = mpi.errors_are_fatal;
  mpi.Comm_get_errhandler(comm, &present); /* the launcher may have chosen another */
  if (present == mpi.errors_are_fatal)
    mpi.Comm_set_errhandler(comm, for_comms);
  mpi.Errhandler_free(&present);
}

void errors_init(void) {
  standing_in = mpi.Comm_create_errhandler(on_comm_error, &for_comms) == MPI_SUCCESS &&
                mpi.Win_create_errhandler(on_window_error, &for_windows) == MPI_SUCCESS;
  if (standing_in) {
    adopt_comm(mpi.comm_world);
    adopt_comm(mpi.comm_self);
  }
}

void errors_adopt_window(MPI_Win window) {
  if (standing_in)
    mpi.Win_set_errhandler(window, for_windows);
}

void errors_deinit(void) {
  if (standing_in) {
    standing_in = false;
    mpi.Errhandler_free(&(MPI_Errhandler){for_comms});
    mpi.Errhandler_free(&(MPI_Errhandler){for_windows});
  }
}

static MPI_Errhandler instead_of(MPI_Errhandler handler, MPI_Errhandler ours) {
  return standing_in && handler == mpi.errors_are_fatal ? ours : handler;
}

int wrap_Comm_set_errhandler(struct call *call, MPI_Comm comm, MPI_Errhandler handler) {
  return REAL(call, Comm_set_errhandler)(comm, instead_of(handler, for_comms));
}

int wrap_Win_set_errhandler(struct call *call, MPI_Win window, MPI_Errhandler handler) {
  return REAL(call, Win_set_errhandler)(window, instead_of(handler, for_windows));
}

/* The program will free what it gets, so the reference has to be a real one. */
static void disguise(int result, MPI_Errhandler *handler, MPI_Errhandler ours) {
  if (result != MPI_SUCCESS || !standing_in || *handler != ours)
    return;
  MPI_Errhandler selfs;
  mpi.Errhandler_free(handler);
  mpi.Comm_get_errhandler(mpi.comm_self, &selfs);
  mpi.Comm_set_errhandler(mpi.comm_self, mpi.errors_are_fatal);
  mpi.Comm_get_errhandler(mpi.comm_self, handler);
  mpi.Comm_set_errhandler(mpi.comm_self, selfs);
  mpi.Errhandler_free(&selfs);
}

int wrap_Comm_get_errhandler(struct call *call, MPI_Comm comm, MPI_Errhandler *handler) {
  int result = REAL(call, Comm_get_errhandler)(comm, handler);
  disguise(result, handler, for_comms);
  return result;
}

int wrap_Win_get_errhandler(struct call *call, MPI_Win window, MPI_Errhandler *handler) {
  int result = REAL(call, Win_get_errhandler)(window, handler);
  disguise(result, handler, for_windows);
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

void errors_note_truncation(struct mpidbg_operation receive, const MPI_Status *status) {
  ledger_receive(&receive.arguments, receive.site, receive.call, receive.request, status, false);
  struct mpidbg_finding finding = {.kind = MPIDBG_FINDING_TRUNCATED, .site = receive.site};
  finding.posted = receive;
  finding.posted.arguments.recv.peer = status->MPI_SOURCE;
  finding.posted.arguments.recv.tag = status->MPI_TAG;
  finding_report(&finding);
}

void errors_returned(const struct call *call, int code, const MPI_Status *status) {
  const struct mpidbg_arguments *arguments = &call->record->arguments;
  bool is_message = (arguments->send.has | arguments->recv.has) & MPIDBG_HAS_TAG;
  bool truncated = is_message && status && error_is_truncation(code);
  state_lock();
  if (truncated)
    errors_note_truncation(operation_of_call(call, MPIDBG_ROLE_RECV), status);
  else if (is_message && !(call->traits & CALL_PERSISTENT))
    ledger_take_back_send(arguments);
  else if (arguments->tally && !error_is_truncation(code))
    ledger_doubt(call->comm, MPIDBG_TALLY_DOUBTED_COLLECTIVES);
  else
    ledger_doubt(is_message ? 0 : call->comm, MPIDBG_TALLY_DOUBTED_MESSAGES);
  state_unlock();
  if (!truncated)
    report(finding_about_call(MPIDBG_FINDING_FAILED, call, MPIDBG_ROLE_RECV), code);
}
