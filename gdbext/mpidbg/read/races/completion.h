/* When accesses are complete at their target. */
#ifndef MPIDBG_RACES_COMPLETION_H
#define MPIDBG_RACES_COMPLETION_H

#include "state.h"

/* For an access that the rank makes now. The caller holds it. NULL for an instant one. */
struct completion *completion_for(struct judge *judge, struct rank *rank,
                                  const struct mpidbg_action *access);
void completion_drop(struct judge *judge, struct completion *completion);

/* For MPIDBG_ACTION_COMPLETE, _FINISH and _BREAK. Returns whether any access was waiting for it. */
bool completions_apply(struct judge *judge, struct rank *rank, const struct mpidbg_action *action);

/* Forgets those that no further access will get. */
void completions_sweep(struct judge *judge);

/* The rank's tick at that point, or NEVER. */
uint64_t access_completed_at(const struct access *access);

/* Likewise, but NEVER if it took a fence, before whose end nobody can rely on it. */
uint64_t access_released_at(const struct access *access);

struct pending {
  struct row row;
  struct completion *completion;
};

#endif
