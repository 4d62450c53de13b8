/* An index of address ranges whose cost does not depend on how many it holds.
 *
 * A range is filed under the size class that it fits, by the cell of that size in which it starts,
 * so a search looks at a few cells of each class in use. Ranges are numbered by the caller, who
 * holds the lock for everything but spans_may_meet().
 */
#ifndef MPIDBG_SPANS_H
#define MPIDBG_SPANS_H

#include "shim.h"

enum { SPAN_CLASSES = 28 };

struct span {
  int64_t low, high;
  uint64_t shape;
  uint32_t next;                     /* in its bucket */
  uint32_t next_twin, previous_twin; /* a ring, of which only one member is in the bucket */
  uint32_t hash;                     /* of its cell */
  uint8_t size_class;
  bool in_bucket;
};

struct spans {
  uint32_t sequence; /* odd during a change */
  uint32_t classes;  /* one bit for each that is in use */
  uint32_t mask;
  uint32_t filed;
  uint32_t *buckets;
  int64_t low, high; /* around all that it has held since it was last empty */
  char *nodes;
  size_t node_bytes;
  struct span_class {
    int64_t low, high; /* likewise */
    uint32_t filed;
  } by_class[SPAN_CLASSES];
};

/* Range n is kept in the struct span at nodes + n * node_bytes. */
bool spans_init(struct spans *spans, void *nodes, size_t node_bytes, uint32_t capacity);

static inline struct span *span_at(const struct spans *spans, uint32_t number) {
  return (struct span *)(spans->nodes + number * spans->node_bytes);
}

/* Ranges with the same bounds and `shape` are twins. A search meets just one of them, so that a
 * million sends from one buffer cost no more than one. */
void spans_add(struct spans *spans, uint32_t number, int64_t low, int64_t high, uint64_t shape);
void spans_remove(struct spans *spans, uint32_t number);

/* Returns true to stop. May see a range twice, and must not change the index. */
typedef bool span_visitor(uint32_t number, void *context);

/* The range at which the visitor stopped, or 0. */
uint32_t spans_search(const struct spans *spans, int64_t low, int64_t high, span_visitor *visit,
                      void *context);

/* From any thread, without the lock. False is certain. */
bool spans_may_meet(const struct spans *spans, int64_t low, int64_t high);

/* False means that no range meets this one. */
static inline bool spans_surround(const struct spans *spans, int64_t low, int64_t high) {
  return spans->filed && low < spans->high && spans->low < high;
}

#endif
