#include "signals/deferral.h"

static THREAD_LOCAL volatile struct {
  bool is_on;
  uint64_t blocked; /* by the dispatcher, since deferral_begin() */
} deferral;

void deferral_begin(void) { deferral.is_on = true; }

void deferral_end(void) {
  deferral.is_on = false;
  uint64_t blocked = deferral.blocked;
  deferral.blocked = 0;
  if (UNLIKELY(blocked))
    sigmask_change(SIG_UNBLOCK, blocked);
}

bool deferral_takes(int number, uint64_t interrupted_mask) {
  if (deferral.is_on)
    deferral.blocked |= SIGNAL_BIT(number);
  return deferral.is_on || interrupted_mask & DEFERRAL_MARK;
}
