#include "watch/debugger.h"

#include "base/job.h"
#include "base/launcher.h"
#include "base/lock.h"
#include "base/options.h"
#include "base/state_file.h"
#include "crash/failure_order.h"
#include "record/observation.h"
#include "signals/sigset.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 5000 };

#define CONTROL ((volatile struct mpidbg_control *)&header->control)

__attribute__((noinline)) void mpidbg_event(void) { __asm__ volatile("" ::: "memory"); }

static void announce(enum mpidbg_event event, uint64_t value) {
  header->watch.event = event;
  header->watch.event_value = value;
  mpidbg_event();
}

void debugger_request_over(uint64_t number) {
  for (size_t slot = 0; slot < MPIDBG_WATCH_SLOTS; slot++)
    if (CONTROL->watched[slot] == number)
      announce(MPIDBG_EVENT_OVER, number);
}

void debugger_request_posted(uint32_t index) { announce(MPIDBG_EVENT_POSTED, index); }

bool debugger_chooses(uint32_t site) {
  CONTROL->answer = 0;
  atomic_thread_fence(memory_order_seq_cst);
  header->watch.question = site;
  announce(MPIDBG_EVENT_QUESTION, site);
  /* `mpidbg run` answers only for its own option, and gdb has done so by now. */
  while (CONTROL->answer >> 1 != site && option_is_set(OPTION_WATCH_BY_SITE) && job_is_supervised())
    usleep(POLL_MICROSECONDS);
  header->watch.question = 0;
  return CONTROL->answer == (site << 1 | 1);
}

void debugger_hold_start(enum mpidbg_start place) {
  header->size = launcher_size();
  header->waiting = place;
  while (!CONTROL->start && job_is_supervised())
    usleep(POLL_MICROSECONDS);
  header->waiting = MPIDBG_START_NONE;
}

static void hold_for_reader(uint64_t most_polls) {
  uint64_t endings = SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGINT);
  uint64_t mask = sigmask_set(~endings);
  uint32_t generation = CONTROL->generation; /* which a reader raises to let us go */
  __atomic_fetch_add(&header->watch.held, 1, __ATOMIC_RELEASE);
  while (CONTROL->generation == generation && job_is_supervised() && most_polls--)
    usleep(POLL_MICROSECONDS);
  __atomic_fetch_sub(&header->watch.held, 1, __ATOMIC_RELEASE);
  sigmask_set(mask);
}

void debugger_hold_abort(void) {
  failure_note();
  if (option_is_set(OPTION_HELD_ABORT))
    hold_for_reader(UINT64_MAX);
}

void debugger_hold_leaving(void) {
  enum { MOST_POLLS = 10 * 1000000 / POLL_MICROSECONDS, HEAD_START_MICROSECONDS = 100000 };
  const char *directory = job_directory();
  if (!directory || header->size < 2 || CONTROL->debugger == MPIDBG_DEBUGGER_ATTACHED)
    return;
  /* A new file has the reader look at once, even while other ranks make progress. */
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%d.leaving", directory, getpid());
  int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0)
    return;
  close(fd);
  /* All are let go together, but the launcher's status is that of the rank that ends first. */
  char first[PATH_MAX];
  snprintf(first, sizeof first, "%s/first.leaving", directory);
  bool is_later = link(path, first) != 0 && errno == EEXIST;
  hold_for_reader(MOST_POLLS);
  unlink(path);
  if (is_later)
    usleep(HEAD_START_MICROSECONDS);
  else
    unlink(first);
}

bool debugger_tell(enum mpidbg_event event, uint64_t value) {
  if (CONTROL->debugger != MPIDBG_DEBUGGER_ATTACHED)
    return false;
  state_lock();
  announce(event, value);
  state_unlock();
  return true;
}

void debugger_hold(void) { hold_for_reader(UINT64_MAX); }

void debugger_stop_at(uint32_t seen) {
  if (!debugger_tell(MPIDBG_EVENT_HIT, seen) && level == MPIDBG_LEVEL_WATCH &&
      observation_is_first(seen) && !option_is_set(OPTION_KEEP_GOING))
    debugger_hold();
}

bool debugger_holds_without_state(void) {
  return !mpidbg_state && !option_is_set(OPTION_KEEP_GOING);
}

void debugger_stop_at_overrun(void) {
  if (debugger_holds_without_state()) {
    sigmask_set(~(SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGINT)));
    while (job_is_supervised())
      usleep(POLL_MICROSECONDS);
  } else if (mpidbg_state && header->pid == getpid() &&
             (self.locked || !debugger_tell(MPIDBG_EVENT_OVERRUN, 0)) &&
             !option_is_set(OPTION_KEEP_GOING)) {
    debugger_hold();
  }
}
