#include "crash/crash.h"

#include "base/job.h"
#include "base/process.h"
#include "base/state_file.h"
#include "crash/capture.h"
#include "crash/failure_order.h"
#include "crash/fortran_errors.h"
#include "crash/hold.h"
#include "launcher_names.h"

#include "mpi/events.h"
#include "ompi/segments.h"
#include "signals/actions.h"
#include "signals/dispatcher.h"
#include "stack/unwind.h"
#include <errno.h>

static bool is_enabled;

/* The thread's latest fault that went to the program's handler. */
static THREAD_LOCAL struct {
  siginfo_t info;
  ucontext_t *context;
  uintptr_t pc, sp;
} handled;

static bool is_from_this_process(const siginfo_t *info) {
  return info->si_code <= 0 && info->si_pid == getpid();
}

static void hold(const siginfo_t *info, ucontext_t *context) { hold_process(info, context, NULL); }

/* A rank's forked child is the rank's own affair, and a vfork()ed one shares our variables. */
static bool is_ours_to_report(void) {
  return !process_is_vfork_child() && !(header && header->pid != getpid());
}

static bool is_at_handled_fault(const ucontext_t *context) {
  return context_pc(context) == handled.pc && context_sp(context) == handled.sp;
}

/* After a longjmp() out of the handler, the next signal's frame takes the place of its own. */
static bool is_handling(void) {
  stack_t stack;
  uintptr_t frame = (uintptr_t)handled.context;
  if (!frame || syscall(SYS_sigaltstack, NULL, &stack) != 0)
    return false;
  if (frame - (uintptr_t)stack.ss_sp < stack.ss_size)
    return stack.ss_flags & SS_ONSTACK && frame > (uintptr_t)&stack &&
           is_at_handled_fault(handled.context);
  /* On the ordinary stack, what is left of that frame may lie untouched above us. */
  return stack_has_signal(handled.context) && is_at_handled_fault(handled.context);
}

static bool is_within_handler(const ucontext_t *context) {
  return context != handled.context && is_handling();
}

void crash_if_handling(void) {
  if (UNLIKELY(hold_has_begun() || handled.context) && is_ours_to_report()) {
    if (is_handling())
      hold(&handled.info, handled.context);
    hold_yield_to_crash();
  }
}

static bool claim(const siginfo_t *info, ucontext_t *context) {
  (void)context;
  capture_recover(info);
  if (!hold_is_freezing(info) || !is_ours_to_report())
    return false;
  hold_freeze_thread();
  return true;
}

static bool is_abort(const siginfo_t *info, const ucontext_t *context) {
  return info->si_signo == SIGABRT && is_from_this_process(info) && capture_is_in_abort(context);
}

static bool is_reportable_fault(const siginfo_t *info) {
  return SIGNAL_BIT(info->si_signo) & FAULT_SIGNALS && is_ours_to_report();
}

static void before_handler(const siginfo_t *info, ucontext_t *context) {
  if (!is_reportable_fault(info) || hold_has_begun() || is_within_handler(context))
    return;
  handled.info = *info;
  handled.context = info->si_code > 0 || is_abort(info, context) ? context : NULL;
  handled.pc = context_pc(context);
  handled.sp = context_sp(context);
}

static void after_handler(const siginfo_t *info, ucontext_t *context) {
  if (context != handled.context || !is_ours_to_report())
    return;
  if (info->si_signo == SIGABRT) /* abort() goes on, past us */
    hold(info, context);
  handled.context = NULL;
}

static void note_ending(int how) {
  header->ending = how;
  if (header->phase == MPIDBG_PHASE_STARTING) /* as when its launcher is killed */
    segments_note();
}

static void end_by_signal(const siginfo_t *info, ucontext_t *context) {
  if (!is_ours_to_report())
    return;
  if (is_within_handler(context))
    hold(&handled.info, handled.context);
  else if (is_from_this_process(info) && is_at_handled_fault(context))
    hold(&handled.info, context); /* raised by the handler, and delivered on its return */
  else if (SIGNAL_BIT(info->si_signo) & CRASH_SIGNALS)
    hold(info, context);
  if (info->si_signo == SIGPIPE)
    failure_note();
  if (header && hold_has_begun())
    header->ending = info->si_signo;
  else if (header && info->si_signo == SIGPIPE && (self.is_mpi_thread || self.call))
    note_ending(MPIDBG_ENDED_BY_MPI); /* which wrote to a launcher that is gone */
  else if (header)
    note_ending(info->si_signo);
}

static bool is_fatal(const siginfo_t *info, ucontext_t *context) {
  /* A handler that prints would hang on the lock that malloc() holds while it complains. */
  if (!is_reportable_fault(info) || !(actions_handler_is_fatal(info->si_signo) ||
                                      (is_abort(info, context) && capture_libc_found_corruption())))
    return false;
  end_by_signal(info, context);
  return true;
}

static void notify(enum signal_stage stage, const siginfo_t *info, ucontext_t *context) {
  switch (stage) {
  case SIGNAL_BEFORE_HANDLER:
    before_handler(info, context);
    break;
  case SIGNAL_AFTER_HANDLER:
    after_handler(info, context);
    break;
  case SIGNAL_BEFORE_DEFAULT_ACTION:
    end_by_signal(info, context);
    break;
  }
}

void crash_observe(uint64_t signals) {
  static const struct signal_client client = {
      .claim = claim, .is_fatal = is_fatal, .notify = notify};
  clients_register(SIGNAL_CLIENT_CRASH, &client);
  dispatcher_observe(SIGNAL_CLIENT_CRASH, signals);
}

/* Whether this process is MPI's launcher itself, or one of its daemons. */
static bool is_launcher(void) {
  static const char *const names[] = {LAUNCHER_NAMES};
  size_t length = strcspn(program_invocation_short_name, ".");
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (strlen(names[i]) == length && !strncmp(program_invocation_short_name, names[i], length))
      return true;
  return false;
}

__attribute__((constructor)) static void enable(void) {
  /* Open MPI 4.1's mpirun sometimes crashes after an abort, which is not for the user to mend. */
  if (job_is_on() && !is_launcher()) {
    is_enabled = true;
    capture_init();
    hold_init();
    crash_observe(CRASH_SIGNALS);
  }
}

/* A return from main() does not come through our exit(). */
__attribute__((destructor)) static void leave(void) { crash_if_handling(); }

void crash_note_exit(int status) {
  crash_if_handling();
  failure_note_exit(status);
  if (header && header->pid == getpid() && !header->ending)
    note_ending(self.is_mpi_thread ? MPIDBG_ENDED_BY_MPI : MPIDBG_ENDED_ITSELF);
}

void crash_if_runtime_error(int status, void *pc) {
  if (!status || !is_enabled || hold_has_begun() || !is_ours_to_report() || is_handling())
    return;
  bool paused = false;
  if (recording)
    on_shim_entered(&paused);
  const char *message = fortran_error((uintptr_t)pc, status);
  if (message)
    hold_process(&(siginfo_t){.si_code = status, .si_addr = pc}, NULL, message);
  on_shim_left(paused);
}
