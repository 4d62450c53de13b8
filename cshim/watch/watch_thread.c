#include "watch/watch_thread.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/process.h"
#include "signals/actions.h"
#include "signals/alternate_stack.h"
#include "signals/masks.h"
#include "signals/syscall_trap.h"

#include <pthread.h>
#include <sched.h>

enum { SIGNAL_STACK_BYTES = 1 << 17, MOST_YIELDS = 1000 };

static struct watch_thread *threads;

/* Each record lies just above its thread's signal stack. */
static void *mapping_of(struct watch_thread *thread) { return (char *)thread - SIGNAL_STACK_BYTES; }

void watch_thread_create(bool traps_system_calls) {
  char *memory = memory_allocate(SIGNAL_STACK_BYTES + sizeof(struct watch_thread));
  if (!memory)
    return;
  struct watch_thread *thread = (struct watch_thread *)(memory + SIGNAL_STACK_BYTES);
  altstack_pin(memory, SIGNAL_STACK_BYTES);
  thread->tid = process_thread_id();
  thread->is_mpis = self.is_mpi_thread;
  int64_t ours = (int64_t)(uintptr_t)&self;
  int64_t block = (int64_t)pthread_self();
  thread->local_storage =
      (struct range){MIN(ours, block) - THREAD_BLOCK_BYTES, MAX(ours, block) + THREAD_BLOCK_BYTES};
  if (traps_system_calls)
    syscall_trap_init(&thread->selector, actions_restorer());
  state_lock();
  thread->next = threads;
  threads = self.watch = thread;
  state_unlock();
  masks_keep_intercepted_open();
}

/* Waits a moment for it, as pthread_join() returns a little before the thread is gone. */
static bool has_ended(const struct watch_thread *thread) {
  for (int i = 0; i < MOST_YIELDS && thread != self.watch; i++, sched_yield())
    if (syscall(SYS_tgkill, getpid(), thread->tid, 0) != 0)
      return true;
  return false;
}

bool watch_threads_all_traced(void) {
  unsigned count = 0;
  for (struct watch_thread **link = &threads, *thread; (thread = *link);) {
    if (thread->is_ending && has_ended(thread)) {
      *link = thread->next;
      memory_release(mapping_of(thread), SIGNAL_STACK_BYTES + sizeof *thread);
      continue;
    }
    if (!thread->traced)
      return false;
    count++;
    link = &thread->next;
  }
  return count && process_thread_count() == count;
}

bool watch_threads_have_others(bool running) {
  for (const struct watch_thread *thread = threads; thread; thread = thread->next)
    if (thread != self.watch && !thread->is_mpis && !thread->is_ending &&
        !(running && (thread->step.is_system_call || thread->is_held)))
      return true;
  return false;
}

void watch_threads_add_pinned(struct ranges *pages, bool own) {
  for (const struct watch_thread *thread = threads; thread; thread = thread->next) {
    if (!own)
      ranges_add(pages, range_outer_pages(thread->local_storage));
    for (int i = 0; i < MOST_PINS && own == (thread == self.watch); i++)
      if (thread->step.pins[i].low < thread->step.pins[i].high)
        ranges_add(pages, range_outer_pages(thread->step.pins[i]));
  }
}
