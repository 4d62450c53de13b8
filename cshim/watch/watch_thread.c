#include "watch/watch_thread.h"

#include "base/job.h"
#include "base/lock.h"
#include "base/memory.h"
#include "signals/alternate_stack.h"
#include "signals/dispatcher.h"
#include "signals/masks.h"
#include "watch/fault.h"
#include "watch/page_protection.h"
#include "watch/watch.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SIGNAL_STACK_BYTES = 1 << 17, THREAD_BLOCK_BYTES = 4096, PATIENCE = 1000 };

/* From Linux 5.11, which older headers do not know. */
enum { SET_SYSCALL_USER_DISPATCH = 59, DISPATCH_ON = 1, RESTORER_BYTES = 16 };

static unsigned means;
static bool prepared;
static struct watcher *watchers;
static pthread_key_t thread_end;

unsigned watchers_means(void) { return means; }

static bool is_wanted(const char *name) {
  const char *unwanted = getenv("MPIDBG_WATCH_WITHOUT");
  return !unwanted || !strstr(unwanted, name);
}

static void *mapping_of(struct watcher *watcher) { return (char *)watcher - SIGNAL_STACK_BYTES; }

static struct watcher *create(void) {
  char *memory = memory_allocate(SIGNAL_STACK_BYTES + sizeof(struct watcher));
  if (!memory)
    return NULL;
  struct watcher *watcher = (struct watcher *)(memory + SIGNAL_STACK_BYTES);
  stack_t stack = {.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES};
  syscall(SYS_sigaltstack, &stack, &watcher->programs_stack);
  signal_stack_disguise(&watcher->programs_stack);
  watcher->tid = (int)syscall(SYS_gettid);
  int64_t ours = (int64_t)(uintptr_t)&self;
  int64_t block = (int64_t)pthread_self();
  watcher->local_storage =
      (struct range){MIN(ours, block) - THREAD_BLOCK_BYTES, MAX(ours, block) + THREAD_BLOCK_BYTES};
  /* Returning from a handler is a system call too, and must be let through. */
  watcher->dispatched = STEPPING_IS_POSSIBLE && is_wanted("steps") &&
                        prctl(SET_SYSCALL_USER_DISPATCH, DISPATCH_ON, signals_restorer(),
                              RESTORER_BYTES, &watcher->selector) == 0;
  return watcher;
}

static void adopt_thread(void) {
  struct watcher *watcher = create();
  if (!watcher)
    return;
  state_lock();
  watcher->next = watchers;
  watchers = self.watcher = watcher;
  state_unlock();
  masks_adopt_thread();
  pthread_setspecific(thread_end, watcher);
}

/* glibc blocks all signals for the last of a thread, which is never tight again. */
static void end_thread(void *watcher) {
  bool paused = watch_pause();
  ((struct watcher *)watcher)->ending = true;
  if (paused)
    watch_resume();
}

/* Those too that glibc and the kernel make. Each is a link of this folder. 0 if unknown. */
static unsigned thread_count(void) {
  struct stat tasks;
  return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink - 2 : 0;
}

void watchers_forgo_keys(void) {
  means &= ~(unsigned)MPIDBG_MEANS_KEYS;
  shield_forgo_keys();
}

void watchers_prepare(void) {
  static atomic_flag tried = ATOMIC_FLAG_INIT;
  if (job_level() < MPIDBG_LEVEL_WATCH || job_under_valgrind() || atomic_flag_test_and_set(&tried))
    return;
  /* A thread that is older than a key could not even read a send buffer. */
  if (is_wanted("keys") && thread_count() == 1 && shield_allocate_keys())
    means |= MPIDBG_MEANS_KEYS;
  pthread_key_create(&thread_end, end_thread);
  faults_install(true);
  adopt_thread();
  if (self.watcher && self.watcher->dispatched)
    means |= MPIDBG_MEANS_STEPS;
  prepared = true;
}

/* Waits a moment for it, as pthread_join() returns a little before the thread is gone. */
static bool has_ended(const struct watcher *watcher) {
  for (int i = 0; i < PATIENCE && watcher != self.watcher; i++, sched_yield())
    if (syscall(SYS_tgkill, getpid(), watcher->tid, 0) != 0)
      return true;
  return false;
}

bool watchers_all_tight(void) {
  unsigned count = 0;
  for (struct watcher **link = &watchers, *watcher; (watcher = *link);) {
    if (watcher->ending && has_ended(watcher)) {
      *link = watcher->next;
      memory_release(mapping_of(watcher), SIGNAL_STACK_BYTES + sizeof *watcher);
      continue;
    }
    if (!watcher->tight)
      return false;
    count++;
    link = &watcher->next;
  }
  return count && thread_count() == count;
}

void watchers_add_pins(struct ranges *pins, bool own) {
  for (const struct watcher *watcher = watchers; watcher; watcher = watcher->next) {
    if (!own)
      ranges_add(pins, range_outer_pages(watcher->local_storage));
    for (int i = 0; i < MOST_PINS && own == (watcher == self.watcher); i++)
      if (watcher->step.pins[i].low < watcher->step.pins[i].high)
        ranges_add(pins, range_outer_pages(watcher->step.pins[i]));
  }
}

bool watchers_are_wanted(void) { return prepared && !watch_is_over(); }

size_t watchers_adopt_new_thread(void) {
  if (!watchers_are_wanted())
    return 0;
  adopt_thread();
  if (watch_pause())
    watch_resume();
  return 2 * THREAD_BLOCK_BYTES + page_bytes();
}
