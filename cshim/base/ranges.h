/* A list of address ranges that allocates nothing from the heap, for use in signal handlers.
 *
 * It has no lock of its own.
 */
#ifndef MPIDBG_BASE_RANGES_H
#define MPIDBG_BASE_RANGES_H

#include "base/shim.h"

struct range {
  int64_t low, high;
};

struct ranges {
  struct scratch items;
  size_t count;
};

static inline struct range *range_at(const struct ranges *ranges, size_t position) {
  return (struct range *)ranges->items.data + position;
}

static inline bool ranges_meet(struct range a, struct range b) {
  return MAX(a.low, b.low) < MIN(a.high, b.high);
}

/* The pages that it touches, and those that it fills. */
struct range range_outer_pages(struct range range);
struct range range_inner_pages(struct range range);

/* Leaves out an empty one. False when out of memory. */
bool ranges_add(struct ranges *ranges, struct range range);

/* Sorts them, and joins those that touch. */
void ranges_normalize(struct ranges *ranges);

/* These are for normalized lists. */
bool ranges_touch(const struct ranges *ranges, struct range range);
void ranges_subtract(const struct ranges *ranges, const struct ranges *without,
                     struct ranges *rest);

#endif
