/* Areas: the bytes of buffers that come again and again, compared with each other once.
 *
 * Two areas that are *apart* share no byte, unless both are only ever sent from. So a buffer in
 * such an area can clash only with others in the very same one, and two counts tell that.
 *
 * Callers hold the lock, unless it says otherwise.
 */
#ifndef MPIDBG_RECORD_AREA_H
#define MPIDBG_RECORD_AREA_H

#include "base/range_index.h"
#include "base/ranges.h"
#include "types/footprint.h"

struct area {
  uint32_t in_flight[2]; /* by role; counted only while it is apart */
  bool is_apart;         /* it stops being so for good, and only with nothing in flight */
  bool receives;
  uint32_t users; /* or the next that is free */
  uint64_t datatype;
  struct footprint footprint;
  struct span span;
};

/* NULL if it cannot be apart, or if that takes too long to tell. `datatype` is a serial number, of
 * one that must outlive the hold. If it `prevails`, idle areas that are in its way stop being
 * apart. */
struct area *area_find(const struct footprint *footprint, uint64_t datatype, enum mpidbg_role role,
                       bool prevails);

/* These three take NULL too. */

static inline void area_hold(struct area *area) {
  if (area)
    area->users++;
}

void area_drop(struct area *area);

static inline bool area_is_apart(const struct area *area) {
  return LIKELY(area) && LIKELY(area->is_apart);
}

/* Whether a buffer of that role would clash with one that is in flight there. */
static inline bool area_is_busy(const struct area *area, enum mpidbg_role role) {
  return area->in_flight[MPIDBG_ROLE_RECV] | area->in_flight[!role];
}

/* From any thread, without the lock. False is certain. */
bool areas_may_meet(struct range range);

#endif
