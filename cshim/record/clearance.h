/* A clearance says that the checks found nothing in a buffer, and tells cheaply whether they would
 * find nothing again: its memory is the same, and no request has a claim on it. From level `check`
 * up. Callers hold the lock. */
#ifndef MPIDBG_RECORD_CLEARANCE_H
#define MPIDBG_RECORD_CLEARANCE_H

#include "heap/mprotected.h"
#include "record/active_buffers.h"

/* Right after the checks. False if there is no cheap way to tell, which leaves nothing to undo. */
bool clearance_init(struct clearance *clearance, const struct buffer_argument *argument);
void clearance_deinit(struct clearance *clearance);

/* For a buffer that stays where it is. An area spares it the search for claims. */
void clearance_find_area(struct clearance *clearance, const struct buffer_argument *argument,
                         bool will_claim);

/* If not, it has to be made anew. */
static inline bool clearance_is_current(const struct clearance *clearance) {
  return witness_holds(&clearance->memory) &&
         pages_are_ordinary(clearance->bounds.low, clearance->bounds.high);
}

/* False only means that the checks have to look. */
static inline bool clearance_holds(const struct clearance *clearance) {
  return clearance_is_current(clearance) && claims_leave_alone(clearance);
}

#endif
