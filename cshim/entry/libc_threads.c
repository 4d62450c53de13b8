/* Sees threads being made, to tell MPI's own from the program's, and to give each a signal stack.
 */
#include "base/job.h"
#include "base/launcher.h"
#include "base/next_symbol.h"
#include "base/process.h"
#include "entry/libc_versions.h"
#include "numbers/setup.h"
#include "signals/alternate_stack.h"
#include "watch/python_trace.h"
#include "watch/setup.h"
#include "watch/watch.h"
#include "watch/window_fault.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

struct start {
  void *(*routine)(void *);
  void *argument;
  bool is_mpi_thread;
  uint64_t hidden_signals;
  size_t stack_bytes;
  atomic_bool begun;
};

/* In a free slot, or in that of a thread that has ended. */
static void note_mpi_thread(void) {
  int32_t tid = process_thread_id();
  for (int32_t *slot = header->mpi_threads; slot < header->mpi_threads + MPIDBG_MPI_THREADS;
       slot++) {
    int32_t old = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if ((!old || syscall(SYS_tgkill, getpid(), old, 0) != 0) &&
        __atomic_compare_exchange_n(slot, &old, tid, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return;
  }
  note_gap(MPIDBG_GAP_MPI_THREADS);
}

/* `context` lies in the signal stack, so nobody has to wait for the thread to read it. */
static void *begin_plain_thread(void *context) {
  const struct start *start = context;
  void *(*routine)(void *) = start->routine;
  void *argument = start->argument;
  self.hidden_signals = start->hidden_signals;
  self.stack_bytes = start->stack_bytes;
  altstack_adopt(context);
  return routine(argument);
}

static int create_plain(__typeof__(&pthread_create) next, pthread_t *thread,
                        const pthread_attr_t *attributes, const struct start *start) {
  void *stack = altstack_create();
  if (!stack)
    return next(thread, attributes, start->routine, start->argument);
  int error = next(thread, attributes, begin_plain_thread, memcpy(stack, start, sizeof *start));
  if (error)
    altstack_destroy(stack);
  return error;
}

static void *begin_thread(void *context) {
  struct start *start = context;
  altstack_adopt(altstack_create());
  void *(*routine)(void *) = start->routine;
  void *argument = start->argument;
  self.hidden_signals = start->hidden_signals;
  self.stack_bytes = start->stack_bytes;
  self.is_mpi_thread = start->is_mpi_thread;
  if (self.is_mpi_thread && recording)
    note_mpi_thread();
  /* Keeps the thread's variables off the pages of its local storage, just above. */
  volatile char *distance = __builtin_alloca(watch_adopt_new_thread() + 1);
  *distance = 0;
  atomic_store(&start->begun, true);
  window_fault_await_maker();
  void *result = routine(argument);
  *distance = 0; /* or this would be a tail call */
  return result;
}

/* Changes a shallow copy, which is never destroyed. False for a small stack that the program owns.
 */
static bool make_room_for_us(pthread_attr_t *attributes) {
  enum { OURS = 1 << 16, AMPLE = 1 << 18 };
  void *low = NULL;
  size_t bytes = 0;
  pthread_attr_getstack(attributes, &low, &bytes);
  if (!bytes || bytes >= AMPLE)
    return true;
  return (uintptr_t)low + bytes == 0 && pthread_attr_setstacksize(attributes, bytes + OURS) == 0;
}

static size_t stack_bytes_of(const pthread_attr_t *attributes) {
  pthread_attr_t defaults;
  size_t bytes = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(attributes ? attributes : &defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return bytes;
}

FIND_NEXT(pthread_create)

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument) {
  enum { SPINS = 1000 };
  __typeof__(&pthread_create) next = NEXT(pthread_create);
  python_trace_before_thread();
  /* Libraries such as OpenBLAS start their threads before MPI_Init, and before main(). */
  if (!watch_wants_threads() && job_level() == MPIDBG_LEVEL_WATCH && launcher_looks_like_a_rank())
    watch_prepare_process();
  numbers_prepare_early();
  /* A callback's thread is the program's, and only MPI_Init is sure to run none. */
  bool in_init = self.call && header->phase == MPIDBG_PHASE_STARTING;
  struct start start = {routine,
                        argument,
                        self.is_mpi_thread || in_init,
                        self.hidden_signals,
                        stack_bytes_of(attributes),
                        false};
  if (!start.is_mpi_thread && !watch_wants_threads())
    return create_plain(next, thread, attributes, &start);
  pthread_attr_t roomier;
  if (attributes) {
    roomier = *attributes;
    if (!make_room_for_us(&roomier))
      return next(thread, attributes, routine, argument);
    attributes = &roomier;
  }
  bool paused = watch_wants_threads() && watch_pause();
  int error = next(thread, attributes, begin_thread, &start);
  for (int spins = 0; !error && !atomic_load(&start.begun); spins++)
    spins < SPINS ? sched_yield() : usleep(100);
  if (paused)
    watch_resume();
  return error;
}

/* Libraries have their own thrd_create(), with other codes. As in libc, thrd_join() keeps the lower
 * half of what the function returned. */
EXPORT_AS(mpidbg_thrd_create, thrd_create, "GLIBC_2.34");
EXPORT int mpidbg_thrd_create(pthread_t *thread, void *(*function)(void *), void *argument) {
  enum { SUCCESS = 0, ERROR = 2, NO_MEMORY = 3 };
  int error = pthread_create(thread, NULL, function, argument);
  if (error == ENOMEM)
    return NO_MEMORY;
  return error ? ERROR : SUCCESS;
}
