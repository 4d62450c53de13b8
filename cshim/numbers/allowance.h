/* Keeps some work within a share of the time that passes. Threads share a budget without a lock,
 * and may lose a little of each other's spending. */
#ifndef MPIDBG_NUMBERS_ALLOWANCE_H
#define MPIDBG_NUMBERS_ALLOWANCE_H

#include "base/clock.h"
#include "base/shim.h"

struct allowance {
  int64_t burst;   /* nanoseconds that may be spent at once */
  int64_t divisor; /* after that, one part in so many */
  _Atomic int64_t paid_until;
};

/* In nanoseconds. It is negative while there is a debt. */
static inline int64_t allowance_left(const struct allowance *allowance) {
  int64_t unpaid = allowance->paid_until - nanoseconds(CLOCK_MONOTONIC);
  return allowance->burst - MAX(unpaid, 0) / allowance->divisor;
}

/* For the time since `began`, which it returns. A long one was mostly spent off the processor. */
static inline int64_t allowance_spend(struct allowance *allowance, int64_t began) {
  int64_t spent = MIN(nanoseconds(CLOCK_MONOTONIC) - began, allowance->burst / 64);
  allowance->paid_until = MAX(allowance->paid_until, began) + spent * allowance->divisor;
  return spent;
}

#endif
