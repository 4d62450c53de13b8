#include "signals/alternate_stack.h"

#include "base/job.h"
#include "base/memory.h"
#include "signals/dispatcher.h"
#include "signals/instruction.h"
#include "signals/masks.h"
#include "stack/unwind.h"
#include "watch/watch_thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Under valgrind, whose frames cannot move, the program's handlers run on it too. */
enum { USUAL = 1 << 16, UNDER_VALGRIND = 8 << 20, DUMPED = 1 << 20 };

#if defined(__x86_64__)
enum { RED_ZONE = 128 };
#else
enum { RED_ZONE = 0 };
#endif

static size_t stack_bytes;
static pthread_key_t thread_end;
static _Thread_local void *ours __attribute__((tls_model("initial-exec")));
/* A watcher's, while the kernel has the program's in its place. */
static _Thread_local stack_t displaced __attribute__((tls_model("initial-exec")));

static int exchange(const stack_t *wanted, stack_t *old) {
  return (int)syscall(SYS_sigaltstack, wanted, old);
}

static void end_thread(void *stack) {
  stack_t present = {0};
  exchange(NULL, &present);
  if (present.ss_sp != stack || exchange(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
    altstack_destroy(stack);
  ours = NULL;
}

static void prepare(void) {
  if (job_is_on() && pthread_key_create(&thread_end, end_thread) == 0)
    stack_bytes = job_under_valgrind() ? UNDER_VALGRIND : USUAL;
}

void *altstack_create(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare); /* libraries start threads before our constructors run */
  return stack_bytes ? memory_allocate_stack(stack_bytes, DUMPED) : NULL;
}

void altstack_destroy(void *stack) { memory_release(stack, stack_bytes); }

static void fill_vacancy(void) {
  stack_t present = {0};
  if (ours && exchange(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
    exchange(&(stack_t){.ss_sp = ours, .ss_size = stack_bytes}, NULL);
}

void altstack_adopt(void *stack) {
  ours = stack;
  if (stack)
    pthread_setspecific(thread_end, stack);
  fill_vacancy();
  masks_adopt_thread();
}

bool altstack_is_adopted(void) { return ours; }

__attribute__((constructor)) static void adopt_main_thread(void) {
  altstack_adopt(altstack_create());
}

void altstack_disguise(stack_t *stack) {
  if (ours && stack->ss_sp == ours)
    *stack = (stack_t){.ss_flags = SS_DISABLE};
}

static bool is_on(const stack_t *stack, uintptr_t sp) {
  return !(stack->ss_flags & SS_DISABLE) && sp - 1 - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static uintptr_t top_of(const stack_t *stack) { return (uintptr_t)stack->ss_sp + stack->ss_size; }

struct handler_stack altstack_for_handler(const ucontext_t *context, bool wants_signal_stack) {
  const stack_t *kernels = &context->uc_stack;
  uintptr_t sp = instruction_sp(context);
  if (stack_bytes == UNDER_VALGRIND || !is_on(kernels, (uintptr_t)context) || is_on(kernels, sp))
    return (struct handler_stack){0};
  stack_t programs = self.watch ? self.watch->programs_stack : *kernels;
  altstack_disguise(&programs);
  if (wants_signal_stack && !(programs.ss_flags & SS_DISABLE) && !is_on(&programs, sp)) {
    if (programs.ss_sp == kernels->ss_sp)
      return (struct handler_stack){0};
    return (struct handler_stack){top_of(&programs), top_of(kernels), true};
  }
  /* Go asks the kernel itself, takes ours for its own, and has no room on a goroutine's stack. */
  if (wants_signal_stack && programs.ss_flags & SS_DISABLE && !stack_may_be_threads(sp))
    return (struct handler_stack){0};
  return (struct handler_stack){sp - RED_ZONE, top_of(kernels), false};
}

/* A checked longjmp() asks the kernel whether it is leaving a signal stack. */
void altstack_arrive(const struct handler_stack *stack) {
  if (stack->is_lent)
    exchange(&self.watch->programs_stack, displaced.ss_sp ? NULL : &displaced);
}

uintptr_t altstack_leave(const struct handler_stack *stack) {
  if (stack->is_lent && top_of(&displaced) == stack->left_top)
    displaced = (stack_t){0}; /* the return from the signal restores it */
  return stack->left_top;
}

bool altstack_restore(void) {
  if (UNLIKELY(displaced.ss_sp) && exchange(&displaced, NULL) == 0)
    displaced = (stack_t){0};
  return !displaced.ss_sp;
}

/* The watcher's stack stays in place, so this does what the kernel would. */
static int exchange_beside_watcher(const stack_t *wanted, stack_t *old) {
  enum { SMALLEST = 2048, AUTO_DISARM = INT32_MIN };
  stack_t *programs = &self.watch->programs_stack;
  stack_t before = *programs;
  before.ss_flags |= is_on(programs, (uintptr_t)&before) ? SS_ONSTACK : 0;
  int mode = wanted ? wanted->ss_flags & ~AUTO_DISARM : 0;
  int error = 0;
  if (wanted && before.ss_flags & SS_ONSTACK)
    error = EPERM;
  else if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
    error = EINVAL;
  else if (wanted && mode != SS_DISABLE && wanted->ss_size < SMALLEST)
    error = ENOMEM;
  if (error) {
    errno = error;
    return -1;
  }
  if (wanted) {
    altstack_restore();
    *programs = mode == SS_DISABLE ? (stack_t){.ss_flags = SS_DISABLE} : *wanted;
    programs->ss_flags &= ~SS_ONSTACK;
  }
  if (old)
    *old = before;
  return 0;
}

/* For a handler that is to move on from there at once. */
static bool has_room_for_us(const stack_t *stack) {
  enum { KERNELS_FRAME = 51 /* AT_MINSIGSTKSZ */, OURS = 4096 };
  int saved_errno = errno;
  size_t kernels = getauxval(KERNELS_FRAME);
  errno = saved_errno;
  return stack_bytes != UNDER_VALGRIND && stack->ss_size >= MAX(kernels, OURS) + OURS;
}

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old) {
  if (self.watch)
    return exchange_beside_watcher(wanted, old);
  int result = exchange(wanted, old);
  if (result == 0 && old)
    altstack_disguise(old);
  if (result == 0 && wanted && !(wanted->ss_flags & SS_DISABLE) && !has_room_for_us(wanted))
    signals_spare_programs_stack();
  if (result == 0 && wanted)
    fill_vacancy();
  return result;
}
