/* The memory that the buffers of active requests lay claim to, from level `check` up. Readers
 * never see this. Callers hold the lock.
 *
 * Claims are found by their bounds, which is quick unless many lie within each other, as the
 * columns of a matrix do. The steps that searches waste on those then pay for setting claims aside
 * and counting their bytes. So a job takes at most a few times as long as with the better of the
 * two ways, and one with few buffers never pays for counting.
 *
 * Most claims end before anybody searches near them, so they are filed in the index only when
 * somebody is about to. Until then, their bounds or their area (see record/area.h) stand for them.
 */
#ifndef MPIDBG_RECORD_ACTIVE_BUFFERS_H
#define MPIDBG_RECORD_ACTIVE_BUFFERS_H

#include "record/buffer.h"

#pragma GCC visibility push(hidden)
extern struct range_index claims[2]; /* by role */
#pragma GCC visibility pop

enum { FREE_STEPS = 512 }; /* of a search, as types/footprint.h counts them */

/* The slow part of claims_find(). */
uint32_t claims_find_in_crowd(enum mpidbg_role role, const struct footprint *footprint,
                              uint64_t asker, span_visitor *visit, void *context, uint32_t found);

/* Before a search for those that clash with a buffer of that role and range. */
void claims_file_near(enum mpidbg_role role, struct range range);

/* The first buffer of that role that the visitor accepts, or 0. It is shown at least those that
 * share a byte with the footprint. `asker` tells the places in the program apart. */
static inline uint32_t claims_find(enum mpidbg_role role, const struct footprint *footprint,
                                   uint64_t asker, span_visitor *visit, void *context) {
  footprint_steps = 0;
  uint32_t found = range_index_search(&claims[role], footprint->low, footprint->high, visit,
                                      context, &footprint_steps);
  if (UNLIKELY(footprint_steps > FREE_STEPS || claims[role].aside))
    return claims_find_in_crowd(role, footprint, asker, visit, context, found);
  return found;
}

void claims_init(void);

/* Whether no claim can clash with that buffer. True is certain. */
bool claims_leave_alone(const struct clearance *clearance);

/* From any thread, without the lock. False is certain. */
bool claims_may_meet(struct range range);

/* Only for a buffer that has bytes. */
void buffer_claim(struct buffer_private *buffer);
void buffer_unclaim(struct buffer_private *buffer);

/* Lengthens a dense one that is claimed, and has no area. */
void buffer_claim_up_to(struct buffer_private *buffer, int64_t high);

/* All of a request's, given the first. */
void buffers_unclaim(struct buffer_private *first);

#endif
