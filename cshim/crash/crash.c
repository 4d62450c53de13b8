#include "crash/crash.h"

#include "base/job.h"
#include "base/state_file.h"
#include "crash/crash_capture.h"
#include "crash/failure_order.h"
#include "crash/fortran_errors.h"
#include "ompi/segments.h"
#include "signals/dispatcher.h"
#include "signals/instruction.h"
#include "stack/incident.h"
#include "stack/unwind.h"
#include "watch/watch.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 5000, FREEZING = SIGSEGV };

/* Not among the zeroed variables, so that a core lists it with the shim's file. */
static struct mpidbg_crash record __attribute__((section(".data")));

static _Atomic int holder; /* the thread that crashed first */
static atomic_bool released;
static bool is_standing_by;

/* The thread's latest fault that went to the program's handler. */
static _Thread_local struct {
  siginfo_t info;
  void *context;
  uintptr_t pc, sp;
} handled __attribute__((tls_model("initial-exec")));

static int this_thread(void) { return (int)syscall(SYS_gettid); }

static void pause_briefly(void) {
  /* Not usleep(), where a thread could be cancelled. */
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = POLL_MICROSECONDS * 1000L}, NULL);
}

static void wait_for_release(void) {
  while (!released)
    pause_briefly();
}

static bool is_from_this_process(const siginfo_t *info) {
  return info->si_code <= 0 && info->si_pid == getpid();
}

/* Without us they would have ended with this one, and where they stand now may be the clue. */
static void freeze_other_threads(void) {
  _Alignas(struct dirent64) char entries[512];
  int fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  for (long got; fd >= 0 && (got = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
    for (long at = 0; at < got; at += ((struct dirent64 *)(entries + at))->d_reclen) {
      long tid = strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);
      if (tid && tid != holder)
        syscall(SYS_tgkill, getpid(), tid, FREEZING);
    }
  }
  if (fd >= 0)
    close(fd);
}

static void make_room_for_files(void) {
  enum { NEEDED = 2, FIRST = 3 };
  int spare[NEEDED];
  for (int i = 0; i < NEEDED; i++)
    spare[i] = open("/", O_PATH | O_CLOEXEC);
  /* Running out of descriptors is a cause of crashes, and the process has no more use for them. */
  for (int i = 0; i < NEEDED; i++)
    close(spare[i] < 0 ? FIRST + i : spare[i]);
}

/* Without a context it is a runtime's exit, of which the runtime said `message`. */
static void hold_saying(const siginfo_t *info, void *context, const char *message) {
  int nobody = 0;
  if (!atomic_compare_exchange_strong(&holder, &nobody, this_thread())) {
    if (nobody != this_thread())
      wait_for_release();
    return;
  }
  uint64_t mask = signals_set_mask(~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)));
  watcher_trap_calls(false);
  make_room_for_files();
  failure_note();
  capture_crash(&record, info, context, message);
  /* Threads that have blocked everything still have this one open. */
  if (signals_reach_us(FREEZING))
    freeze_other_threads();
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  const char *path = incident_publish("crash", &record, sizeof record);
  while (path && access(path, F_OK) == 0 && job_is_supervised())
    pause_briefly();
  state_file_keep_for_core();
  released = true;
  signals_set_mask(mask);
}

static void hold(const siginfo_t *info, void *context) { hold_saying(info, context, NULL); }

/* A rank's forked child is the rank's own affair, and a vfork()ed one shares our variables. */
static bool is_ours_to_report(void) {
  return signals_belong_to_us() && !(header && header->pid != getpid());
}

static bool is_at_handled_fault(const void *context) {
  return instruction_pc(context) == handled.pc && instruction_sp(context) == handled.sp;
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

static bool is_within_handler(const void *context) {
  return context != handled.context && is_handling();
}

void crash_if_handling(void) {
  if (UNLIKELY(holder || handled.context) && is_ours_to_report()) {
    if (is_handling())
      hold(&handled.info, handled.context);
    /* The status must be that of the crash. */
    while (holder && holder != this_thread())
      pause_briefly();
  }
}

bool crash_absorbs(const siginfo_t *info) {
  capture_recover(info);
  bool is_freeze = holder && info->si_code == SI_TKILL && is_from_this_process(info) &&
                   info->si_signo == FREEZING && holder != this_thread() && is_ours_to_report();
  if (is_freeze) {
    watcher_trap_calls(false);
    wait_for_release();
  }
  return is_freeze;
}

static bool is_abort(const siginfo_t *info, const void *context) {
  return info->si_signo == SIGABRT && is_from_this_process(info) && capture_is_in_abort(context);
}

static bool concerns_us(const siginfo_t *info) {
  return SIGNAL_BIT(info->si_signo) & FAULT_SIGNALS && is_ours_to_report();
}

bool crash_is_certain(const siginfo_t *info, void *context, bool is_final) {
  /* A handler that prints would hang on the lock that malloc() holds while it complains. */
  if (!concerns_us(info) ||
      !(is_final || (is_abort(info, context) && capture_libc_found_corruption())))
    return false;
  crash_by_signal(info, context);
  return true;
}

void crash_before_handler(const siginfo_t *info, void *context) {
  if (!concerns_us(info) || holder || is_within_handler(context))
    return;
  handled.info = *info;
  handled.context = info->si_code > 0 || is_abort(info, context) ? context : NULL;
  handled.pc = instruction_pc(context);
  handled.sp = instruction_sp(context);
}

void crash_after_handler(const siginfo_t *info, void *context) {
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

void crash_by_signal(const siginfo_t *info, void *context) {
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
  if (header && holder)
    header->ending = info->si_signo;
  else if (header && info->si_signo == SIGPIPE && (self.is_mpi_thread || self.call))
    note_ending(MPIDBG_ENDED_BY_MPI); /* which wrote to a launcher that is gone */
  else if (header)
    note_ending(info->si_signo);
}

static void (*next_exit)(int), (*next_quick_exit)(int), (*next__exit)(int);

static void forget_parents_crash(void) { holder = 0; }

__attribute__((constructor)) static void stand_by(void) {
  next_exit = dlsym(RTLD_NEXT, "exit");
  next_quick_exit = dlsym(RTLD_NEXT, "quick_exit");
  next__exit = dlsym(RTLD_NEXT, "_exit");
  /* Open MPI 4.1's mpirun sometimes crashes after an abort, which is not for the user to mend. */
  if (job_is_on() && !job_is_launcher()) {
    is_standing_by = true;
    capture_init();
    pthread_atfork(NULL, NULL, forget_parents_crash);
    signals_stand_by(CRASH_SIGNALS);
  }
}

/* A return from main() does not come through our exit(). */
__attribute__((destructor)) static void leave(void) { crash_if_handling(); }

static _Noreturn void end_by(void (*next)(int), const char *name, int status) {
  crash_if_handling();
  failure_note_exit(status);
  if (header && header->pid == getpid() && !header->ending)
    note_ending(self.is_mpi_thread ? MPIDBG_ENDED_BY_MPI : MPIDBG_ENDED_ITSELF);
  (next ? next : (void (*)(int))dlsym(RTLD_NEXT, name))(status);
  __builtin_unreachable();
}

static void hold_if_runtime_error(int status, void *pc) {
  if (!status || !is_standing_by || holder || !is_ours_to_report() || is_handling())
    return;
  bool paused = recording && watch_is_on() && watch_pause();
  const char *message = fortran_error((uintptr_t)pc, status);
  if (message)
    hold_saying(&(siginfo_t){.si_code = status, .si_addr = pc}, NULL, message);
  if (paused)
    watch_resume();
}

EXPORT void exit(int status) {
  hold_if_runtime_error(status, __builtin_return_address(0));
  end_by(next_exit, "exit", status);
}

EXPORT void quick_exit(int status) { end_by(next_quick_exit, "quick_exit", status); }
EXPORT void _exit(int status) { end_by(next__exit, "_exit", status); }
EXPORT void _Exit(int status) { end_by(next__exit, "_exit", status); }
