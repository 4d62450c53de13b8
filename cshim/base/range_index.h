/* An index of address ranges, in which adding and removing one take constant time.
 *
 * A range is filed under the size class that it fits, by the cell of that size in which it starts,
 * so a search looks at a few cells of each class in use. That is slow where many ranges lie within
 * each other. So searches count their steps, and the caller may set ranges aside: see
 * record/active_buffers.h.
 *
 * Ranges are numbered by the caller, who holds the lock for everything but range_index_may_meet().
 *
 * That one may run during a change. It then finds the sequence number odd or changed, and says yes.
 */
#ifndef MPIDBG_BASE_RANGE_INDEX_H
#define MPIDBG_BASE_RANGE_INDEX_H

#include "base/shim.h"

enum { SPAN_CLASSES = 28, SPANS_ASIDE = SPAN_CLASSES, SPAN_TABLES = 32 };

struct span {
  int64_t low, high;
  uint64_t shape;
  uint32_t next, previous;           /* in its bucket, or in the ring of those set aside */
  uint32_t next_twin, previous_twin; /* a ring, of which only one member is linked */
  uint32_t hash;                     /* of its cell */
  uint32_t size_class;
};

struct range_index {
  uint32_t sequence; /* odd during a change */
  uint32_t classes;  /* one bit for each that is in use */
  uint32_t mask;
  uint32_t filed; /* not counting twins */
  uint32_t aside; /* any one of that ring */
  uint32_t *buckets;
  int64_t low, high; /* around all that it has held since it was last empty */
  char *nodes;
  size_t node_bytes;
  struct span_class {
    int64_t low, high; /* likewise */
    uint32_t filed;
  } by_class[SPAN_CLASSES + 1];
  /* The buckets of each size that it has had. A search without the lock may still be in any. */
  uint32_t *tables[SPAN_TABLES];
};

/* Range n is kept in the struct span at nodes + n * node_bytes. */
bool range_index_init(struct range_index *index, void *nodes, size_t node_bytes);

static inline struct span *span_at(const struct range_index *index, uint32_t number) {
  return (struct span *)(index->nodes + number * index->node_bytes);
}

/* Ranges with the same bounds and `shape` may become twins. A search meets just one of those, so
 * that a million sends from one buffer cost no more than one. */
void range_index_add(struct range_index *index, uint32_t number, int64_t low, int64_t high,
                     uint64_t shape);

/* True if it was set aside, and leaves no twin there. */
bool range_index_remove(struct range_index *index, uint32_t number);

/* Must not change the index. */
typedef bool span_visitor(uint32_t number, void *context);

/* The first range in [low, high) that the visitor accepts, or 0. It may see one twice, and sees
 * none that is set aside. Adds to `steps`. */
uint32_t range_index_search(const struct range_index *index, int64_t low, int64_t high,
                            span_visitor *visit, void *context, int64_t *steps);

/* Sets aside those that the visitor accepts, and fits the buckets to the rest. */
void range_index_set_aside(struct range_index *index, span_visitor *visit, void *context);

/* From any thread, without the lock. False is certain. */
bool range_index_may_meet(const struct range_index *index, int64_t low, int64_t high);

/* False means that no range meets this one. */
static inline bool range_index_surround(const struct range_index *index, int64_t low,
                                        int64_t high) {
  return low < index->high && index->low < high;
}

#endif
