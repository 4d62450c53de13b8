#include "numbers/traps.h"

#if defined(__x86_64__)

#include "base/clock.h"
#include "base/options.h"
#include "base/process.h"
#include "base/x86.h"
#include "mpi/events.h"
#include "numbers/arithmetic.h"
#include "numbers/arming.h"
#include "numbers/following.h"
#include "numbers/unset.h"
#include "signals/actions.h"
#include "signals/dispatcher.h"
#include "signals/spare_stack.h"
#include "signals/syscall_trap.h"
#include "stack/site.h"

enum { SIMD_EXCEPTION = 19, TRAP_FLAG = 0x100, FREQUENT = 16 };

/* The instruction that the thread is running again. */
static THREAD_LOCAL struct {
  uintptr_t pc; /* 0 if there is none */
  uint32_t mxcsr;
  bool is_shared; /* the watch is stepping over it too */
  struct operation operation;
  uint64_t vectors[16];
} step;

static THREAD_LOCAL bool is_handling;
static THREAD_LOCAL int64_t left_at;
static bool is_probing;

static bool is_stepping(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_EFL] & TRAP_FLAG;
}

static void set_stepping(ucontext_t *context, bool on) {
  greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
  *flags = on ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

/* Our own that are on, and that the program has not asked for too. */
static unsigned our_traps(uint32_t mxcsr, const ucontext_t *context) {
  return ~mxcsr >> MASK_SHIFT & (INVALID | DIVISION | OVERFLOWED) &
         ~context_programs_traps(context);
}

static void report_unset(unsigned position, unsigned lane, const ucontext_t *context) {
  const struct operation *operation = &step.operation;
  struct number number = operation_operand(operation, position, lane);
  uintptr_t address = operation->addresses[position];
  struct mpidbg_observation seen = observation_of_number(MPIDBG_OBSERVED_UNSET_USED, number);
  state_lock();
  bool is_new = numbers_is_new(hash_strong(hash_strong(0, unset_likeness(number)), step.pc)) &&
                unset_trace(number, address ? address + (size_t)lane * number.width : 0, &seen);
  state_unlock();
  if (!is_new)
    return;
  struct stack stack;
  struct mpidbg_arithmetic arithmetic;
  stack_take_at(&stack, context, false);
  seen.site = site_with_python(site_of_stack(&stack, true));
  arithmetic_describe(&arithmetic, operation, lane, &stack, context, step.vectors);
  state_lock();
  numbers_report(&seen, &arithmetic);
  state_unlock();
}

/* The operands of MPI's own reductions are examined as each rank gives them. */
static void look_for_unset(const ucontext_t *context) {
  const struct operation *operation = &step.operation;
  if (self.is_mpi_thread || (self.call && self.call->record->arguments.op != MPIDBG_OP_USER))
    return;
  for (unsigned wanted = MPIDBG_ODDITY_UNSET; wanted <= MPIDBG_ODDITY_TAINTED; wanted++)
    for (uint32_t lanes = operation->lanes; lanes; lanes &= lanes - 1)
      for (unsigned position = 0; position < operation->operand_count; position++)
        if (oddity_of(operation_operand(operation, position, __builtin_ctz(lanes))) == wanted) {
          if (numbers_can_record())
            report_unset(position, __builtin_ctz(lanes), context);
          return;
        }
}

/* The NaNs that compilers fill unset variables with signal, and have no other payload. */
static bool is_plain_signalling(struct number number) {
  return (widened(number) & ~SIGN_BIT) == (EXPONENT_BITS | QUIET_BIT >> 1);
}

/* Whether this lane's result is new, and not just an operand handed on. */
static bool is_made(struct number result, unsigned lane) {
  const struct operation *operation = &step.operation;
  bool has_nan = false, has_infinity = false, has_signalled = false;
  for (unsigned position = 0; position < operation->operand_count; position++) {
    struct number operand = operation_operand(operation, position, lane);
    has_nan |= is_nan(operand);
    has_infinity |= is_infinite(operand);
    has_signalled |= is_plain_signalling(operand);
  }
  if (is_infinite(result))
    return !has_infinity;
  return (widened(result) == DEFAULT_NAN && !has_nan) || (has_signalled && is_nan(result));
}

/* Returns whether they come from a stack that has made many. */
static bool note_results(uint32_t lanes, bool are_infinite, ucontext_t *context) {
  const struct operation *operation = &step.operation;
  ucontext_t before = {.uc_mcontext = context->uc_mcontext};
  struct mpidbg_arithmetic *fresh = NULL;
  struct stack stack;
  before.uc_mcontext.gregs[REG_RIP] = (greg_t)step.pc;
  stack_take_at(&stack, &before, false);
  struct origin *origin = origin_count(&stack, are_infinite, &fresh);
  if (!origin) {
    if (numbers_can_record())
      note_gap(MPIDBG_GAP_NUMBERS);
    return true;
  }
  if (fresh) {
    origin->is_literal = operation->has_literal_zero && !arithmetic_depth(&stack);
    origin->announces = arithmetic_announces(&stack);
    arithmetic_describe(fresh, operation, __builtin_ctz(lanes), &stack, &before, step.vectors);
    origin_described(origin, fresh);
  }
  unsigned width = operation->result_width;
  uint8_t results[VECTOR_BYTES];
  context_vector(context, operation->result, results);
  for (; lanes && !are_infinite; lanes &= lanes - 1) {
    unsigned offset = __builtin_ctz(lanes) * width;
    struct number nan = marked(number_in(results + offset, width), origin->mark, origin->detail);
    context_set_lane(context, operation->result, offset, &nan.bits, width);
  }
  if (!self.watch) /* whose steps could not be told from ours */
    following_begin(origin, &stack);
  return origin->count > FREQUENT;
}

/* Returns whether the exception is of a kind that may come without end. */
static bool examine_results(ucontext_t *context) {
  const struct operation *operation = &step.operation;
  uint8_t results[VECTOR_BYTES];
  uint32_t made[2] = {0}; /* lanes: of NaNs, and of infinities */
  context_vector(context, operation->result, results);
  for (uint32_t lanes = operation->result_width ? operation->lanes : 0; lanes; lanes &= lanes - 1) {
    unsigned lane = __builtin_ctz(lanes);
    struct number result =
        number_in(results + (size_t)lane * operation->result_width, operation->result_width);
    if (widened(result) && is_made(result, lane))
      made[is_infinite(result)] |= 1U << lane;
  }
  bool is_frequent = true;
  for (int are_infinite = 1; are_infinite >= 0; are_infinite--)
    if (made[are_infinite])
      is_frequent &= note_results(made[are_infinite], are_infinite, context);
  return is_frequent;
}

static void note_flood(const ucontext_t *context) {
  ucontext_t before = {.uc_mcontext = context->uc_mcontext};
  struct stack stack;
  if (trapping->flood_site || !numbers_can_record())
    return;
  before.uc_mcontext.gregs[REG_RIP] = (greg_t)step.pc;
  stack_take_at(&stack, &before, false);
  trapping->flood_site = site_with_python(site_of_stack(&stack, true));
}

static bool begin_step(ucontext_t *context) {
  uint32_t *mxcsr = context_mxcsr(context);
  if (step.pc == context_pc(context) && is_stepping(context)) { /* so it is the program's trap */
    *mxcsr |= step.mxcsr & ALL_EXCEPTIONS;
    set_stepping(context, step.is_shared);
    following_end();
    step.pc = 0;
    return false;
  }
  if (!is_stepping(context)) /* a handler may have jumped out of the last */
    following_end();
  step.pc = context_pc(context);
  step.mxcsr = *mxcsr;
  step.is_shared = is_stepping(context) && !following_is_on();
  operation_decode(&step.operation, context);
  arithmetic_keep_vectors(step.vectors, context);
  if (seeks & MPIDBG_SEEKS_UNINITIALIZED)
    look_for_unset(context);
  /* The flags are cleared, to show which of them this instruction raises. */
  *mxcsr = (*mxcsr | our_traps(*mxcsr, context) << MASK_SHIFT) & ~ALL_EXCEPTIONS;
  set_stepping(context, true);
  __atomic_fetch_add(&trapping->traps, 1, __ATOMIC_RELAXED);
  return true;
}

static void end_step(ucontext_t *context) {
  uint32_t *mxcsr = context_mxcsr(context);
  unsigned raised = *mxcsr & our_traps(step.mxcsr, context);
  *mxcsr = step.mxcsr | (*mxcsr & ALL_EXCEPTIONS);
  /* A debugger that came and went may have taken the signal of this very step. */
  bool is_next = context_pc(context) - step.pc <= X86_LONGEST_INSTRUCTION;
  bool is_frequent = !(seeks & MPIDBG_SEEKS_NANS && is_next) || examine_results(context);
  if (raised && arming_is_exhausted(is_frequent)) {
    note_flood(context);
    arming_pause(context, raised);
  }
  step.pc = 0;
}

static bool claim_exception(const siginfo_t *info, ucontext_t *context) {
  if (info->si_code <= 0 || context->uc_mcontext.gregs[REG_TRAPNO] != SIMD_EXCEPTION)
    return false;
  if (is_probing) {
    is_probing = false;
    *context_mxcsr(context) |= INVALID << MASK_SHIFT;
    return true;
  }
  unsigned ours = our_traps(*context_mxcsr(context), context);
  if (ours && header && header->control.debugger) { /* gdb would take the step for its own */
    arming_pause(context, ours);
    return true;
  }
  return begin_step(context);
}

static bool claim_step(const siginfo_t *info, ucontext_t *context) {
  if (info->si_code != TRAP_TRACE || !(step.pc || following_is_on()))
    return false;
  bool is_shared = step.pc && step.is_shared;
  if (step.pc)
    end_step(context);
  set_stepping(context, following_go_on(context) || is_shared);
  return !is_shared;
}

struct offer {
  const siginfo_t *info;
  ucontext_t *context;
  bool is_ours;
};

static void consider(void *argument) {
  struct offer *offer = argument;
  const siginfo_t *info = offer->info;
  bool is_step = info->si_signo == SIGTRAP;
  offer->is_ours = !is_step && arming_claim_timer(info, offer->context, is_handling || step.pc);
  if (offer->is_ours || is_handling)
    return;
  is_handling = true;
  int64_t began = nanoseconds(CLOCK_MONOTONIC);
  /* Only the kernel has run since the last signal. It took about as long over the exception. */
  int64_t in_kernel = is_step ? (began - left_at) * (step.pc ? 2 : 1) : 0;
  offer->is_ours = (is_step ? claim_step : claim_exception)(info, offer->context);
  arming_spend(began - in_kernel);
  left_at = nanoseconds(CLOCK_MONOTONIC);
  is_handling = false;
}

/* A handler of the program's might jump out of here, and its signal stack may be small. */
static bool claim(const siginfo_t *info, ucontext_t *context) {
  struct offer offer = {info, context, false};
  if (info->si_signo == SIGTRAP && !step.pc && !following_is_on())
    return false;
  bool was_trapping = syscall_trap_set(false);
  uint64_t mask = sigmask_change(SIG_BLOCK, ~(CRASH_SIGNALS | actions_intercepted()));
  call_with_room(consider, &offer);
  sigmask_set(mask);
  syscall_trap_set(was_trapping);
  return offer.is_ours;
}

/* valgrind and emulators let the bits be set, and ignore them. */
static bool can_trap(void) {
  unsigned saved = __builtin_ia32_stmxcsr();
  double zero = 0;
  is_probing = true;
  fpu_set_traps(INVALID);
  __asm__ volatile("divsd %0, %0" : "+x"(zero) : : "memory");
  __builtin_ia32_ldmxcsr(saved);
  bool has_trapped = !is_probing;
  is_probing = false;
  return has_trapped;
}

void traps_init(void) {
  static const struct signal_client client = {.claim = claim};
  if (option_is_set(OPTION_NO_TRAPS) || process_is_under_valgrind())
    return;
  fpu_init();
  arithmetic_init();
  clients_register(SIGNAL_CLIENT_NUMBERS, &client);
  dispatcher_intercept(SIGNAL_CLIENT_NUMBERS, SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP));
  dispatcher_observe(SIGNAL_CLIENT_NUMBERS, SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP));
  if (can_trap())
    arming_start();
}

#else

void traps_init(void) {}

#endif
