/* The threads of a rank at level `watch`, and whether edges may be protected beside them.
 *
 * A system call on a protected page fails with EFAULT instead of faulting, and a fault with its
 * signal blocked kills the process. So edges are protected only while every thread is "traced": our
 * signals are open, it has a stack to take them on, and the kernel shows us each of its system
 * calls first (syscall user dispatch), so that we can spare the pages that the call needs.
 */
#ifndef MPIDBG_WATCH_WATCH_THREAD_H
#define MPIDBG_WATCH_WATCH_THREAD_H

#include "base/ranges.h"

#include <signal.h>

enum { MOST_PINS = 4, MOST_OPENED = 8, COMPARED_BYTES = 64 };

/* What the thread has been let do, up to the trap after its next instruction. */
struct step {
  uint64_t generation; /* of the shield, when it began */
  bool is_system_call;
  struct range pins[MOST_PINS];
  int64_t began;
  unsigned opened;
  int64_t pages[MOST_OPENED];
  struct range written; /* may start beside a buffer and reach into it */
  char before[COMPARED_BYTES];
};

struct watch_thread {
  volatile char selector; /* the kernel reads it */
  bool dispatched;        /* the kernel does read it */
  bool traced;
  bool ending;
  int tid;
  struct range local_storage; /* which the kernel and our handlers use unannounced */
  struct step step;
  stack_t programs_stack; /* what it believes its signal stack to be */
  struct watch_thread *next;
};

/* Sets the process up for level `watch`, if that is the level. Any number of times. */
void watch_threads_prepare(void);

bool watch_threads_are_wanted(void);

/* In a thread that has just begun. Returns how much of its stack to leave unused. */
size_t watch_threads_adopt_new_thread(void);

/* Which of enum mpidbg_means the process has. */
unsigned watch_threads_means(void);
void watch_threads_disable_keys(void); /* before the first guard */

/* These want the lock held. */
bool watch_threads_all_traced(void);
void watch_threads_add_pinned(struct ranges *pins, bool own);

/* For the calling thread. */
static inline void watcher_trap_calls(bool trap) {
  if (self.watch)
    self.watch->selector = trap ? 1 : 0;
}

#endif
