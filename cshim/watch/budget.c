#include "watch/budget.h"

#include "base/clock.h"
#include "base/state_file.h"

#define MILLISECOND INT64_C(1000000)

/* All in nanoseconds. */
#define LONGEST_STEP (MILLISECOND / 5)
#define TICK (100 * MILLISECOND)
#define FIRST_STEPS (600 * MILLISECOND)
#define SITE_STEPS (20 * MILLISECOND)
#define FIRST_PROTECTING (500 * MILLISECOND)
#define LEFT_OF_BATCH (1000 * MILLISECOND)
#define FIRST_WAITING (300 * MILLISECOND)
#define FEWEST_STEPS (2 * MILLISECOND)

enum { SHARE = 8, WAITING_IN_SHARE = 4, MOST_TICKS = 1000 };

/* Someone who names the lines to watch wants the answer more than the speed. */
enum { NARROWED_FACTOR = 20 };
enum { LARGEST_BATCH = 2000, EACH_IN_BATCH = 30000 };

static int64_t steps, window, protecting, waiting;
static int64_t refilled;

int64_t budget_now(void) { return nanoseconds(CLOCK_MONOTONIC); }

int64_t budget_cpu_time(void) { return nanoseconds(CLOCK_THREAD_CPUTIME_ID); }

void budget_begin_window(void) {
  int64_t factor = header->control.by_site || level < MPIDBG_LEVEL_WATCH ? NARROWED_FACTOR : 1;
  /* On the ticks of a clock that all ranks share. If each were slow at a time of its own, the
   * others would wait for it, and the job would pay the share once for every rank. */
  int64_t tick = nanoseconds(CLOCK_REALTIME_COARSE) / TICK;
  if (tick != refilled) {
    int64_t share = factor * MIN(MAX(tick - refilled, 1), MOST_TICKS) * TICK / SHARE;
    refilled = tick;
    steps = MAX(steps, MIN(steps + share, factor * FIRST_STEPS));
    protecting = MAX(protecting, MIN(protecting + share, factor * FIRST_PROTECTING));
    waiting = MIN(waiting + share / WAITING_IN_SHARE, FIRST_WAITING);
  }
  window = steps >= FEWEST_STEPS ? steps / 2 : 0;
}

void budget_grant_site(void) { steps += 2 * SITE_STEPS; }

void budget_grant_batch(size_t stretches) {
  static size_t most;
  static int64_t granted;
  if (stretches <= most)
    return;
  most = stretches;
  if (stretches <= LARGEST_BATCH) {
    granted += (int64_t)stretches * EACH_IN_BATCH;
    protecting += (int64_t)stretches * EACH_IN_BATCH;
  } else {
    /* What is left could last a minute, and still be too little for a batch that goes on growing.
     */
    protecting = MAX(protecting - granted, MIN(protecting, LEFT_OF_BATCH));
    granted = 0;
  }
}

bool budget_has_steps(void) { return steps >= FEWEST_STEPS / 2; }

bool budget_allows_step(void) { return window > 0; }

void budget_spend_stepping(int64_t since) {
  /* Our clock sees about half of a step: the rest is the kernel's way into and out of handlers.
   * More than that means that the thread was descheduled, which is not the step's doing. */
  int64_t cost = MIN(2 * (budget_now() - since), LONGEST_STEP);
  window -= cost;
  steps -= cost;
}

bool budget_take_wait(void) {
  bool may = waiting >= MILLISECOND;
  waiting -= may ? MILLISECOND : 0;
  return may;
}

bool budget_can_protect(void) { return protecting > 0; }

void budget_spend_protecting(int64_t since) { protecting -= budget_cpu_time() - since; }
