#include "watch/window_fault.h"

#include "base/lock.h"
#include "base/memory.h"
#include "mpi/binding.h"
#include "order/log.h"
#include "signals/deferral.h"
#include "signals/syscall_trap.h"
#include "stack/python.h"
#include "stack/site.h"
#include "watch/budget.h"
#include "watch/instruction.h"
#include "watch/page_protection.h"
#include "watch/watch.h"
#include "watch/watched_window.h"
#include "watch/x86_polling.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MOST_HELD = 64, HELD_SLICES = 20, MOST_AWAITED_SLICES = 10 };

static void sleep_a_slice(void) {
  static const struct timespec slice = {0, 1000000}; /* not on the stack, which may be protected */
  int saved_errno = errno;
  syscall(SYS_nanosleep, &slice, NULL);
  errno = saved_errno;
}

/* Between two MPI calls, an instruction at one depth of the stack nearly always has the same
 * callers. Those of memcpy() differ, but its return address tells them apart. */
static struct known_access identify(const ucontext_t *context) {
  return (struct known_access){.pc = context_pc(context),
                               .sp = context_sp(context),
                               .caller = instruction_libc_caller(context),
                               .calls = self.record ? self.record->calls : 0};
}

static struct known_access *slot_of(const struct known_access *access) {
  return &self.watch->accesses[hash_mix(access->pc, access->caller) % KNOWN_ACCESSES];
}

/* Of no kind, if it may touch the address only in passing. */
static struct mpidbg_action describe(const struct known_access *known, int64_t address,
                                     const ucontext_t *context) {
  bool is_store = instruction_access(context) == ACCESS_WRITE;
  /* The width of a scalar is not known, and at the start of a page, nor is where a vector began. */
  int64_t vector = is_store ? instruction_stored_bytes(context) : instruction_vector_bytes(context);
  bool may_straddle = address % (int64_t)page_bytes() == 0;
  if (!known->site || instruction_may_be_idle(context, address) ||
      instruction_loads_for_a_choice(context) || (vector && !is_store && may_straddle))
    return (struct mpidbg_action){0};
  if (known->is_atomic)
    return (struct mpidbg_action){.kind = MPIDBG_ACTION_LOOK};
  return (struct mpidbg_action){
      .kind = MPIDBG_ACTION_ACCESS,
      .access = is_store ? MPIDBG_ACCESS_STORE : MPIDBG_ACCESS_LOAD,
      .flags = is_store
                   ? 0
                   : (known->is_tested ? MPIDBG_IS_TESTED : 0) | (vector ? MPIDBG_IS_VECTOR : 0),
      .site = known->site,
      .length = vector && !may_straddle ? vector : 1,
      .count = 1,
  };
}

bool window_fault_log(int64_t address, const ucontext_t *context) {
  if (!self.watch || self.call || self.is_mpi_thread || !watched_windows_cover(address))
    return true;
  struct known_access sought = identify(context), *known = slot_of(&sought);
  if (known->pc != sought.pc || known->sp != sought.sp || known->caller != sought.caller ||
      known->calls != sought.calls)
    return false;
  struct mpidbg_action action = describe(known, address, context);
  action.flags |= MPIDBG_IS_INSTANT;
  if (action.kind)
    watched_windows_log(address, action);
  if (python_present) /* whose line may be another next time */
    known->pc = 0;
  return true;
}

/* With the lock. Only once for each instruction. */
static bool is_worth_holding(uintptr_t pc) {
  static uintptr_t held[MOST_HELD];
  static size_t count;
  for (size_t i = 0; i < count; i++)
    if (held[i] == pc)
      return false;
  if (count == MOST_HELD || !watch_threads_have_others(false))
    return false;
  held[count++] = pc;
  return true;
}

/* The access is logged as lasting for all this time. */
static void hold(int64_t address, uint32_t ticket) {
  bool trapping = syscall_trap_set(false);
  for (int slice = 0; slice < HELD_SLICES; slice++)
    sleep_a_slice();
  state_lock();
  watched_windows_log(address,
                      (struct mpidbg_action){.kind = MPIDBG_ACTION_FINISH, .ticket = ticket});
  self.watch->is_held = false;
  state_unlock();
  syscall_trap_set(trapping);
}

void window_fault_learn(int64_t address, const ucontext_t *context) {
  int saved_errno = errno;
  struct known_access known = identify(context); /* as it looks while pages are protected */
  watch_pause();
  struct stack stack;
  stack_take(&stack, known.pc);
  if (!stack_passes_through(&stack, mpi.code.low, mpi.code.high))
    known.site = site_with_python(site_of_stack(&stack, true));
  uint8_t code[X86_POLLING_REACH];
  bool has_code = memory_fetch(code, known.pc, sizeof code);
  /* What an interpreter does with a value does not show in its instructions. */
  known.is_tested = python_present || !has_code || x86_load_is_tested(code);
  known.is_atomic = has_code && x86_is_atomic(code);
  *slot_of(&known) = known;
  state_lock();
  struct mpidbg_action action = describe(&known, address, context);
  action.ticket = log_ticket((uintptr_t)self.watch->tid);
  bool holds = action.kind == MPIDBG_ACTION_ACCESS && is_worth_holding(known.pc);
  self.watch->is_held = holds;
  if (holds)
    watched_windows_log(address, action);
  state_unlock();
  watch_resume_to(context);
  if (holds)
    hold(address, action.ticket);
  errno = saved_errno;
}

/* Sleeps for as long as the condition holds, within the budget. */
static void await(bool (*is_worth_it)(int slice)) {
  if (LIKELY(!watched_windows_count()) || self.paused || self.locked || watch_is_forked())
    return;
  bool trapping = syscall_trap_set(false);
  for (int slice = 0; slice < MOST_AWAITED_SLICES; slice++) {
    deferral_begin();
    state_lock();
    bool waits = is_worth_it(slice) && budget_take_wait();
    state_unlock();
    deferral_end();
    if (!waits)
      break;
    sleep_a_slice();
  }
  syscall_trap_set(trapping);
}

/* One that has just been woken still counts as in its system call. */
static bool may_others_access(int slice) {
  return slice ? watch_threads_have_others(true)
               : protection_covers_edges() && watch_threads_have_others(false);
}

void window_fault_await_others(void) { await(may_others_access); }

static bool is_any_paused(int slice) {
  (void)slice;
  return watching.paused_threads;
}

void window_fault_await_maker(void) { await(is_any_paused); }
