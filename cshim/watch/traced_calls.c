#include "watch/traced_calls.h"

#include "base/lock.h"
#include "signals/syscall_trap.h"
#include "watch/fence_fault.h"
#include "watch/page_protection.h"
#include "watch/tails.h"
#include "watch/violation.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"

static enum system_call admit_beside_tails(enum system_call kind, enum system_call_effect effect) {
  if (effect == CALL_HIDES_WRITES) {
    tails_stop();
    tails_note_lapse(MPIDBG_BREACH_MEMORY);
  }
  /* malloc() makes many of these, and all tails would have to come down for each. */
  return effect == CALL_ONLY_MAPS && !watched_count() ? CALL_IS_KNOWN : kind;
}

/* With the lock. Lets the call through, and arranges to hear of its end where that is safe. */
static struct violation admit_call(struct watch_thread *thread, int number,
                                   const int64_t arguments[6], ucontext_t *context) {
  struct step *step = &thread->step;
  struct violation violation = {0};
  step->generation = protection_generation();
  enum system_call kind = system_call_examine(number, arguments, step->pins);
  if (kind == CALL_DRAINS)
    violation = violation_find(step->pins[0], ACCESS_READ, true);
  /* read() often asks for more than it gets, so only its first byte is sure to be written. */
  if (kind == CALL_FILLS && step->pins[0].low < step->pins[0].high)
    violation = violation_find((struct range){step->pins[0].low, step->pins[0].low + 1},
                               ACCESS_WRITE, true);
  if (watching.has_tails)
    kind = admit_beside_tails(kind, system_call_effect(number, arguments));
  if (kind == CALL_IS_OPAQUE)
    watch_stop_tracing(false);
  struct range parts[MOST_PINS];
  for (int i = 0, count = system_call_gathers(number, arguments, parts);
       i < count && !violation.buffer; i++)
    violation = violation_find(parts[i], ACCESS_READ, true);
  if (violation.buffer || !watch_follows_calls() || system_call_may_escape(number, arguments)) {
    *step = (struct step){0};
    watch_stop_tracing(!violation.buffer);
    return violation;
  }
  step->is_system_call = true;
  instruction_set_stepping(context, true);
  for (int i = 0; i < MOST_PINS; i++)
    if (protection_covers_edges() && protection_covers(step->pins[i]))
      watch_refresh();
  for (int i = 0; i < MOST_PINS && watching.has_tails && kind != CALL_DRAINS; i++)
    tails_lower_in(step->pins[i]);
  return violation;
}

bool traced_call_claim(const siginfo_t *info, ucontext_t *context) {
  if (info->si_code != SIGSYS_BY_TRAP || !self.watch)
    return false;
  int64_t arguments[6];
  syscall_trap_set(false);
  protection_open_keys(true);
  instruction_restart_call(context, info->si_syscall, arguments);
  if (self.locked)
    return true; /* the shim's own, as it sets up for MPI_Init, after which calls are trapped again
                  */
  state_lock();
  struct violation violation = admit_call(self.watch, info->si_syscall, arguments, context);
  state_unlock();
  if (violation.buffer)
    violation_report(&violation, context);
  else if (fences_are_on)
    fence_fault_before_call(info->si_syscall, arguments, self.watch->step.is_system_call);
  return true;
}
