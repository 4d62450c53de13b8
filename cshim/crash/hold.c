#include "crash/hold.h"

#include "base/job.h"
#include "base/process.h"
#include "base/state_file.h"
#include "crash/capture.h"
#include "crash/failure_order.h"
#include "signals/actions.h"
#include "signals/syscall_trap.h"
#include "stack/incident.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { POLL_MICROSECONDS = 5000, FREEZING = SIGSEGV };

/* Not among the zeroed variables, so that a core lists it with the shim's file. */
static struct mpidbg_crash record __attribute__((section(".data")));

static _Atomic int holder; /* the thread that crashed first */
static atomic_bool released;
static atomic_bool is_exiting;

static void forget_parents_crash(void) { holder = 0; }

void hold_init(void) { pthread_atfork(NULL, NULL, forget_parents_crash); }

bool hold_has_begun(void) { return holder; }

static bool is_held_by_another(void) { return holder && holder != process_thread_id(); }

static void pause_briefly(void) {
  /* Not usleep(), where a thread could be cancelled. */
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = POLL_MICROSECONDS * 1000L}, NULL);
}

static void wait_for_release(void) {
  while (!released)
    pause_briefly();
}

void hold_yield_to_crash(void) {
  while (is_held_by_another())
    pause_briefly();
}

bool hold_is_freezing(const siginfo_t *info) {
  return holder && info->si_signo == FREEZING && info->si_code == SI_TKILL &&
         info->si_pid == getpid() && is_held_by_another();
}

void hold_freeze_thread(void) {
  enum { EXIT_POLLS = 1000000 / POLL_MICROSECONDS };
  syscall_trap_set(false);
  wait_for_release();
  /* Not for ever, since the rest of exit() may need a lock that this thread has. */
  for (int polls = 0; is_exiting && polls < EXIT_POLLS; polls++)
    pause_briefly();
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

void hold_at_exit(void (*wait)(void)) {
  int nobody = 0;
  if (!actions_reach_dispatcher(FREEZING) ||
      !atomic_compare_exchange_strong(&holder, &nobody, process_thread_id()))
    return;
  is_exiting = true;
  freeze_other_threads();
  wait();
  released = true;
}

void hold_process(const siginfo_t *info, ucontext_t *context, const char *message) {
  int nobody = 0;
  if (!atomic_compare_exchange_strong(&holder, &nobody, process_thread_id())) {
    if (is_held_by_another())
      wait_for_release();
    return;
  }
  uint64_t mask = sigmask_set(~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)));
  syscall_trap_set(false);
  make_room_for_files();
  failure_note();
  capture_crash(&record, info, context, message);
  /* Threads that have blocked everything still have this one open. */
  if (actions_reach_dispatcher(FREEZING))
    freeze_other_threads();
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  const char *path = incident_publish("crash", &record, sizeof record);
  while (path && access(path, F_OK) == 0 && job_is_supervised())
    pause_briefly();
  state_file_keep_for_core();
  released = true;
  sigmask_set(mask);
}
