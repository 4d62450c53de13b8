/* Shares out the fences, and the time for them, so that no flood of blocks takes all of either.
 *
 * A block is *common* for each of three reasons: its caller has many, has many from that
 * stack, or has many of that size. A small block is more common still. The more common a block is,
 * the more it has to leave for others. So an array still gets a fence after a million list nodes,
 * even if both come from operator new. Callers hold the lock of the fences.
 */
#ifndef MPIDBG_HEAP_FENCE_SHARE_H
#define MPIDBG_HEAP_FENCE_SHARE_H

#include "stack/unwind.h"

enum { LIKENESSES = 3 };

struct likeness {
  uint16_t buckets[LIKENESSES];
  bool is_small;
};

/* For a user who has chosen the blocks. No block is common then, and time does not count. */
void share_without_limits(void);

struct likeness likeness_of(const struct stack *stack, size_t bytes);

/* Whether such a block may have one more of `most` things, and whether there is time for it. */
bool share_has_room(struct likeness likeness, unsigned taken, unsigned most);
bool share_has_time(struct likeness likeness);

void share_take(struct likeness likeness);
void share_give_back(struct likeness likeness);

/* The rest need no lock. */

/* Adds the time that has come due. */
void share_refill(void);

/* There is time to raise a tail that has been raised fewer times than this. */
uint32_t share_affordable_raisings(void);

/* A thread may be descheduled, so no more than `most` nanoseconds count. */
int64_t share_now(void);
void share_spend(int64_t taken, int64_t most);

#endif
