/* The sketches that keep the counts of folded counters (see contract/counts.h). Callers hold the
 * lock, and have begun a change. One entry changes several cells, so a reader may use a sketch only
 * if it was read between two changes. */
#ifndef MPIDBG_RECORD_SKETCH_H
#define MPIDBG_RECORD_SKETCH_H

#include "base/shim.h"

/* Of two numbers up to the prime. */
static inline uint64_t sketch_sum(uint64_t one, uint64_t other) {
  uint64_t sum = one + other;
  return sum >= MPIDBG_SKETCH_PRIME ? sum - MPIDBG_SKETCH_PRIME : sum;
}

static inline uint64_t sketch_number(int64_t number) {
  return number < 0 ? MPIDBG_SKETCH_PRIME + (uint64_t)number : (uint64_t)number;
}

struct sketch_entry {
  int from, to;                         /* world ranks, of which one is this one */
  uint64_t words[MPIDBG_KEY_WORDS - 1]; /* the rest of the key */
  uint64_t weight;
  int64_t count;
};

enum sketch_side { SKETCH_FROM, SKETCH_TO };

void sketch_add(enum mpidbg_sketch sketch, enum sketch_side side, const struct sketch_entry *entry);

#endif
