#include "signals/alternate_stack.h"

#include "base/job.h"
#include "base/memory.h"
#include "base/process.h"
#include "signals/actions.h"
#include "signals/context.h"
#include "signals/masks.h"
#include "stack/unwind.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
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
static THREAD_LOCAL void *ours;

static THREAD_LOCAL struct {
  bool is_on;
  stack_t programs;  /* what the program believes its signal stack to be */
  stack_t displaced; /* the pinned one, while the kernel has the program's in its place */
} pin;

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
    stack_bytes = process_is_under_valgrind() ? UNDER_VALGRIND : USUAL;
}

void *altstack_create(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare); /* libraries start threads before our constructors run */
  return stack_bytes ? memory_allocate_stack(stack_bytes, DUMPED) : NULL;
}

void altstack_destroy(void *stack) { memory_release(stack, stack_bytes); }

static void install_if_none(void) {
  stack_t present = {0};
  if (ours && exchange(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
    exchange(&(stack_t){.ss_sp = ours, .ss_size = stack_bytes}, NULL);
}

void altstack_adopt(void *stack) {
  ours = stack;
  if (stack)
    pthread_setspecific(thread_end, stack);
  install_if_none();
  masks_adopt_thread();
}

bool altstack_is_adopted(void) { return ours; }

__attribute__((constructor)) static void adopt_main_thread(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_STACK, &limit) == 0)
    self.stack_bytes = MIN(limit.rlim_cur, UINT64_C(1) << 36);
  altstack_adopt(altstack_create());
}

uintptr_t altstack_idle_top(uintptr_t sp) {
  bool is_idle = ours && stack_bytes != UNDER_VALGRIND && sp - (uintptr_t)ours >= stack_bytes;
  return is_idle ? (uintptr_t)ours + stack_bytes : 0;
}

/* Turns what the kernel says of the thread's signal stack into what the program expects. */
static void disguise(stack_t *stack) {
  if (ours && stack->ss_sp == ours)
    *stack = (stack_t){.ss_flags = SS_DISABLE};
}

void altstack_pin(void *stack, size_t bytes) {
  exchange(&(stack_t){.ss_sp = stack, .ss_size = bytes}, &pin.programs);
  disguise(&pin.programs);
  pin.is_on = true;
}

bool altstack_is_pinned(void) { return pin.is_on; }

static bool is_on(const stack_t *stack, uintptr_t sp) {
  return !(stack->ss_flags & SS_DISABLE) && sp - 1 - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static uintptr_t top_of(const stack_t *stack) { return (uintptr_t)stack->ss_sp + stack->ss_size; }

struct handler_stack altstack_for_handler(const ucontext_t *context, bool wants_signal_stack) {
  const stack_t *kernels = &context->uc_stack;
  uintptr_t sp = context_sp(context);
  if (stack_bytes == UNDER_VALGRIND || !is_on(kernels, (uintptr_t)context) || is_on(kernels, sp))
    return (struct handler_stack){0};
  stack_t programs = pin.is_on ? pin.programs : *kernels;
  disguise(&programs);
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
  if (stack->is_programs)
    exchange(&pin.programs, pin.displaced.ss_sp ? NULL : &pin.displaced);
}

uintptr_t altstack_leave(const struct handler_stack *stack) {
  if (stack->is_programs && top_of(&pin.displaced) == stack->left_top)
    pin.displaced = (stack_t){0}; /* the return from the signal restores it */
  return stack->left_top;
}

bool altstack_restore(void) {
  if (UNLIKELY(pin.displaced.ss_sp) && exchange(&pin.displaced, NULL) == 0)
    pin.displaced = (stack_t){0};
  return !pin.displaced.ss_sp;
}

/* The pinned stack stays in place, so this does what the kernel would. */
static int emulate_exchange(const stack_t *wanted, stack_t *old) {
  enum { SMALLEST = 2048, AUTO_DISARM = INT32_MIN };
  stack_t *programs = &pin.programs;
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

int altstack_change(const stack_t *wanted, stack_t *old) {
  if (pin.is_on)
    return emulate_exchange(wanted, old);
  int result = exchange(wanted, old);
  if (result == 0 && old)
    disguise(old);
  if (result == 0 && wanted && !(wanted->ss_flags & SS_DISABLE) && !has_room_for_us(wanted))
    actions_avoid_small_stack();
  if (result == 0 && wanted)
    install_if_none();
  return result;
}
