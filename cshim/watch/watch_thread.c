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
static struct watch_thread *threads;
static pthread_key_t thread_end;

unsigned watch_threads_means(void) { return means; }

static bool is_wanted(const char *name) {
  const char *unwanted = getenv("MPIDBG_WATCH_WITHOUT");
  return !unwanted || !strstr(unwanted, name);
}

static void *mapping_of(struct watch_thread *thread) { return (char *)thread - SIGNAL_STACK_BYTES; }

static struct watch_thread *create(void) {
  char *memory = memory_allocate(SIGNAL_STACK_BYTES + sizeof(struct watch_thread));
  if (!memory)
    return NULL;
  struct watch_thread *thread = (struct watch_thread *)(memory + SIGNAL_STACK_BYTES);
  stack_t stack = {.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES};
  syscall(SYS_sigaltstack, &stack, &thread->programs_stack);
  altstack_disguise(&thread->programs_stack);
  thread->tid = (int)syscall(SYS_gettid);
  int64_t ours = (int64_t)(uintptr_t)&self;
  int64_t block = (int64_t)pthread_self();
  thread->local_storage =
      (struct range){MIN(ours, block) - THREAD_BLOCK_BYTES, MAX(ours, block) + THREAD_BLOCK_BYTES};
  /* Returning from a handler is a system call too, and must be let through. */
  thread->dispatched = STEPPING_IS_POSSIBLE && is_wanted("steps") &&
                       prctl(SET_SYSCALL_USER_DISPATCH, DISPATCH_ON, signals_restorer(),
                             RESTORER_BYTES, &thread->selector) == 0;
  return thread;
}

static void adopt_thread(void) {
  struct watch_thread *thread = create();
  if (!thread)
    return;
  state_lock();
  thread->next = threads;
  threads = self.watch = thread;
  state_unlock();
  masks_adopt_thread();
  pthread_setspecific(thread_end, thread);
}

/* glibc blocks all signals for the last of a thread, which is never traced again. */
static void end_thread(void *thread) {
  bool paused = watch_pause();
  ((struct watch_thread *)thread)->ending = true;
  if (paused)
    watch_resume();
}

/* Those too that glibc and the kernel make. Each is a link of this folder. 0 if unknown. */
static unsigned thread_count(void) {
  struct stat tasks;
  return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink - 2 : 0;
}

void watch_threads_disable_keys(void) {
  means &= ~(unsigned)MPIDBG_MEANS_KEYS;
  protection_disable_keys();
}

void watch_threads_prepare(void) {
  static atomic_flag tried = ATOMIC_FLAG_INIT;
  if (job_level() < MPIDBG_LEVEL_WATCH || job_under_valgrind() || atomic_flag_test_and_set(&tried))
    return;
  /* A thread that is older than a key could not even read a send buffer. */
  if (is_wanted("keys") && thread_count() == 1 && protection_allocate_keys())
    means |= MPIDBG_MEANS_KEYS;
  pthread_key_create(&thread_end, end_thread);
  faults_install(true);
  adopt_thread();
  if (self.watch && self.watch->dispatched)
    means |= MPIDBG_MEANS_STEPS;
  prepared = true;
}

/* Waits a moment for it, as pthread_join() returns a little before the thread is gone. */
static bool has_ended(const struct watch_thread *thread) {
  for (int i = 0; i < PATIENCE && thread != self.watch; i++, sched_yield())
    if (syscall(SYS_tgkill, getpid(), thread->tid, 0) != 0)
      return true;
  return false;
}

bool watch_threads_all_traced(void) {
  unsigned count = 0;
  for (struct watch_thread **link = &threads, *thread; (thread = *link);) {
    if (thread->ending && has_ended(thread)) {
      *link = thread->next;
      memory_release(mapping_of(thread), SIGNAL_STACK_BYTES + sizeof *thread);
      continue;
    }
    if (!thread->traced)
      return false;
    count++;
    link = &thread->next;
  }
  return count && thread_count() == count;
}

void watch_threads_add_pinned(struct ranges *pins, bool own) {
  for (const struct watch_thread *thread = threads; thread; thread = thread->next) {
    if (!own)
      ranges_add(pins, range_outer_pages(thread->local_storage));
    for (int i = 0; i < MOST_PINS && own == (thread == self.watch); i++)
      if (thread->step.pins[i].low < thread->step.pins[i].high)
        ranges_add(pins, range_outer_pages(thread->step.pins[i]));
  }
}

bool watch_threads_are_wanted(void) { return prepared && !watch_is_over(); }

size_t watch_threads_adopt_new_thread(void) {
  if (!watch_threads_are_wanted())
    return 0;
  adopt_thread();
  if (watch_pause())
    watch_resume();
  return 2 * THREAD_BLOCK_BYTES + page_bytes();
}
