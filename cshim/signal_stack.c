#include "signal_stack.h"

#include "job.h"
#include "memory.h"
#include "signals.h"
#include "watcher.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The program's handlers of faults run on it too, and expect a thread's usual room. */
enum { AMPLE = 8 << 20, DUMPED = 1 << 20, SCARCE = 1 << 17 };

static size_t stack_bytes;
static pthread_key_t thread_end;
static _Thread_local void *ours __attribute__((tls_model("initial-exec")));

static int exchange(const stack_t *wanted, stack_t *old) {
  return (int)syscall(SYS_sigaltstack, wanted, old);
}

static void end_thread(void *stack) {
  stack_t present = {0};
  exchange(NULL, &present);
  if (present.ss_sp != stack || exchange(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
    signal_stack_destroy(stack);
  ours = NULL;
}

static bool is_limited(int resource) {
  struct rlimit limit = {0};
  getrlimit(resource, &limit);
  return limit.rlim_cur != RLIM_INFINITY;
}

static void prepare(void) {
  if (job_is_on() && pthread_key_create(&thread_end, end_thread) == 0)
    stack_bytes = is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) ? SCARCE : AMPLE;
}

void *signal_stack_create(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare); /* libraries start threads before our constructors run */
  return stack_bytes ? memory_allocate_stack(stack_bytes, DUMPED) : NULL;
}

void signal_stack_destroy(void *stack) { memory_release(stack, stack_bytes); }

static void fill_vacancy(void) {
  stack_t present = {0};
  if (ours && exchange(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
    exchange(&(stack_t){.ss_sp = ours, .ss_size = stack_bytes}, NULL);
}

void signal_stack_adopt(void *stack) {
  ours = stack;
  if (stack)
    pthread_setspecific(thread_end, stack);
  fill_vacancy();
}

__attribute__((constructor)) static void adopt_main_thread(void) {
  signal_stack_adopt(signal_stack_create());
}

void signal_stack_disguise(stack_t *stack) {
  if (ours && stack->ss_sp == ours)
    *stack = (stack_t){.ss_flags = SS_DISABLE};
}

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old) {
  if (self.watcher) { /* its stack stays in place, and the program's handlers run on it */
    stack_t before = self.watcher->programs_stack;
    if (wanted)
      self.watcher->programs_stack = *wanted;
    if (old)
      *old = before;
    return 0;
  }
  int result = exchange(wanted, old);
  if (result == 0 && old)
    signal_stack_disguise(old);
  if (result == 0 && wanted && !(wanted->ss_flags & SS_DISABLE))
    signals_spare_programs_stack();
  if (result == 0 && wanted)
    fill_vacancy();
  return result;
}
