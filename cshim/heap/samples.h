/* The live heap blocks that were sampled, in a table of fixed size. Each has a weight: the bytes
 * that it stands for.
 *
 * Where there is no room, two light samples become one with the weight of both. It is either one by
 * the odds of its weight, so the expected bytes of each origin stay what they were.
 *
 * Writers hold one lock. The thread that frees a block may look for it without that lock: a sample
 * never moves, and is in place before the program has its block.
 */
#ifndef MPIDBG_HEAP_SAMPLES_H
#define MPIDBG_HEAP_SAMPLES_H

#include "base/shim.h"

enum { SAMPLE_FILTER_SLOTS = 1 << 16, SAMPLE_SETS = 512, SAMPLE_WAYS = 8 };

struct sample {
  uint64_t weight; /* 0: none */
  size_t bytes;
  uint32_t origin;
};

/* Hears of each sample that comes, with a sign of 1, or that goes, with -1. */
typedef void sample_listener(struct sample sample, int sign);

#pragma GCC visibility push(hidden)
/* Counts the samples by a hash of their address, which spares nearly every free() the table. */
extern uint8_t sample_filter[SAMPLE_FILTER_SLOTS];
#pragma GCC visibility pop

static inline unsigned sample_filter_slot(uintptr_t start) {
  return (start >> 4 ^ start >> 16) % SAMPLE_FILTER_SLOTS;
}

static inline bool sample_may_be(const void *block) {
  return __atomic_load_n(&sample_filter[sample_filter_slot((uintptr_t)block)], __ATOMIC_RELAXED);
}

bool sample_exists(const void *block);

/* `chance` is a random word. */
void sample_add(const void *block, struct sample sample, uint64_t chance, sample_listener *listen);
struct sample sample_remove(const void *block, sample_listener *listen);

/* As if each had just come. */
void samples_replay(sample_listener *listen);

#endif
