#include "heap/fence_share.h"

#include "base/clock.h"
#include "base/memory.h"

/* In nanoseconds. */
#define SECOND INT64_C(1000000000)
#define ALLOWANCE SECOND
#define TICK (SECOND / 10)

/* Small, since ranks wait for each other, and on a busy node a second of work takes several. */
enum { SHARE_OF_TIME = 32, TICKS_REMEMBERED = 10 };
/* Each degree of commonness leaves one more of so many parts to others. */
enum { PARTS = 8, COMMONEST = LIKENESSES + 1, MANY = 32, BUCKETS = 1 << 14 };

static uint16_t live[BUCKETS], recent[BUCKETS];
static _Atomic int64_t spent, refilled;
static bool is_unlimited;

void share_without_limits(void) { is_unlimited = true; }

int64_t share_now(void) { return nanoseconds(CLOCK_MONOTONIC); }

void share_spend(int64_t taken, int64_t most) { spent += MIN(taken, most); }

void share_refill(void) {
  /* All ranks get their time together, for the same reason as in watch/budget.c. */
  int64_t tick = nanoseconds(CLOCK_REALTIME_COARSE) / TICK;
  int64_t last = refilled;
  if (tick == last || !atomic_compare_exchange_strong(&refilled, &last, tick))
    return;
  int64_t due = MAX(tick - last, 1) * (TICK / SHARE_OF_TIME);
  int64_t debt = spent;
  spent -= MIN(due, debt);
}

struct likeness likeness_of(const struct stack *stack, size_t bytes) {
  uintptr_t caller = stack->depth ? stack->frames[0].pc : 0;
  uint64_t whole = 1;
  for (unsigned i = 0; i < stack->depth; i++)
    whole = hash_mix(whole, stack->frames[i].pc);
  return (struct likeness){{hash_strong(caller, 0) % BUCKETS, hash_strong(whole, 1) % BUCKETS,
                            hash_strong(hash_strong(caller, 2), bytes) % BUCKETS},
                           bytes < page_bytes()};
}

static unsigned commonness(struct likeness likeness, const uint16_t *counts) {
  unsigned degree = 0;
  for (int i = 0; i < LIKENESSES && !is_unlimited; i++)
    degree += counts[likeness.buckets[i]] >= MANY;
  return degree + (degree && likeness.is_small);
}

static bool leaves_time(unsigned degree) {
  return is_unlimited || spent < ALLOWANCE / PARTS * (PARTS - degree);
}

bool share_has_room(struct likeness likeness, unsigned taken, unsigned most) {
  return taken * PARTS < most * (PARTS - commonness(likeness, live));
}

bool share_has_time(struct likeness likeness) {
  static int64_t forgotten;
  int64_t period = refilled / TICKS_REMEMBERED;
  if (period != forgotten)
    memset(recent, 0, sizeof recent);
  forgotten = period;
  return leaves_time(commonness(likeness, recent));
}

uint32_t share_affordable_raisings(void) {
  enum { BITS_PER_DEGREE = 3 };
  unsigned degree = 0;
  while (degree <= COMMONEST && leaves_time(degree))
    degree++;
  if (degree > COMMONEST)
    return UINT32_MAX;
  return degree ? 1U << degree * BITS_PER_DEGREE : 0;
}

void share_take(struct likeness likeness) {
  for (int i = 0; i < LIKENESSES; i++) {
    live[likeness.buckets[i]]++;
    recent[likeness.buckets[i]] += recent[likeness.buckets[i]] < MANY;
  }
}

void share_give_back(struct likeness likeness) {
  for (int i = 0; i < LIKENESSES; i++)
    live[likeness.buckets[i]]--;
}
