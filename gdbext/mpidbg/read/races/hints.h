/* The ways in which ranks may have ordered each other without a meeting.
 *
 * One rank *signals*, as by setting a flag, and another *listens*, as by fetching it. No log says
 * which signal a listener saw, so it counts as having seen any that could have come first. */
#ifndef MPIDBG_RACES_HINTS_H
#define MPIDBG_RACES_HINTS_H

#include "state.h"

enum hint_kind {
  HINT_WRITE,  /* signals to a fetch of its bytes, and to its target */
  HINT_UNLOCK, /* signals to a lock that it would have held up */
  HINT_LOOK,   /* listens to writes, and signals the rank's own stores to fetches and gets */
  HINT_POLL,   /* only listens to writes */
  HINT_FETCH,
  HINT_GET,
  HINT_LOCK,
  HINT_UNSURE, /* listens to everything */
  HINT_BREAK,  /* and signals to everybody */
};

/* Stands for all like it within a stretch, from the tick `first` to that of its moment. */
struct hint {
  struct moment moment;
  uint64_t first;
  uint64_t object;
  int64_t low, high;
  int32_t peer;
  uint32_t site;
  uint16_t kind, flags;
};

/* `action` gives its object, peer and bytes, or is NULL. */
void hints_add(struct judge *judge, struct rank *rank, enum hint_kind kind,
               const struct mpidbg_action *action);
void hints_add_for_access(struct judge *judge, struct rank *rank,
                          const struct mpidbg_action *access);

/* Whether `earlier` may have been complete before `later` began. Yes, if that cannot be told. */
bool hints_may_order(struct judge *judge, const struct access *earlier, const struct access *later);

#endif
