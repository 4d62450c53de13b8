/* The threads of a rank at level `watch`, and whether edges may be protected beside them.
 *
 * A system call on a protected page fails with EFAULT instead of faulting, and a fault with its
 * signal blocked kills the process. So edges are protected only while every thread is traced: our
 * signals are open, it has a stack to take them on, and the kernel shows us each of its system
 * calls first, so that we can spare the pages that the call needs.
 *
 * Each thread writes its own record, and others read it, both under the lock.
 */
#ifndef MPIDBG_WATCH_WATCH_THREAD_H
#define MPIDBG_WATCH_WATCH_THREAD_H

#include "watch/system_calls.h"

enum { MOST_OPENED = 8, COMPARED_BYTES = 64, THREAD_BLOCK_BYTES = 4096, KNOWN_ACCESSES = 61 };

/* What the thread is allowed to do, up to the trap after its next instruction. */
struct step {
  uint64_t generation; /* of the protections, when it began */
  bool is_system_call;
  struct range pins[MOST_PINS]; /* the memory that the system call uses */
  int64_t began;
  unsigned opened;
  int64_t pages[MOST_OPENED];
  struct range written; /* may start beside a buffer and reach into it */
  char before[COMPARED_BYTES];
};

/* An instruction that loads or stores in a window: see window_fault.h. */
struct known_access {
  uintptr_t pc, sp, caller;
  uint64_t calls; /* of MPI, that the thread had made */
  uint32_t site;  /* 0 if it is MPI's own */
  bool is_tested, is_atomic;
};

struct watch_thread {
  volatile char selector; /* see signals/syscall_trap.h */
  bool traced;
  bool is_ending;
  bool is_mpis;
  bool is_held; /* at an access to a window */
  int tid;
  struct range local_storage; /* which the kernel and our handlers may use at any time */
  struct step step;
  struct known_access accesses[KNOWN_ACCESSES];
  struct watch_thread *next;
};

/* Sets `self.watch`, unless memory runs out. Takes the lock. */
void watch_thread_create(bool traps_system_calls);

/* These want the lock held. */
bool watch_threads_all_traced(void);

/* Of the program's. One that is `running` is neither in a system call nor held. */
bool watch_threads_have_others(bool running);

/* The pages that the calling thread's system call needs; or else all the others that threads need.
 */
void watch_threads_add_pinned(struct ranges *pages, bool own);

#endif
