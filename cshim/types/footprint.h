/* The exact bytes of a buffer: `count` elements of a layout, at an address. */
#ifndef MPIDBG_TYPES_FOOTPRINT_H
#define MPIDBG_TYPES_FOOTPRINT_H

#include "types/layout.h"

struct footprint {
  int64_t low, high; /* the first byte, and one past the last */
  int64_t base, count, extent;
  const struct mpidbg_run *runs; /* NULL: `single` says it all */
  uint32_t run_count;
  struct mpidbg_run single;
};

#pragma GCC visibility push(hidden)
/* A clock for the work of comparing, under the lock. A step is about six instructions. */
extern int64_t footprint_steps;
#pragma GCC visibility pop

#define ADDRESS_LIMIT (INT64_C(1) << 57)

static inline void footprint_set_dense(struct footprint *footprint, uintptr_t address,
                                       int64_t bytes) {
  footprint->low = (int64_t)address;
  footprint->high = footprint->low + bytes;
  footprint->runs = NULL;
  footprint->single = (struct mpidbg_run){footprint->low, bytes, 0, 1, 0};
}

/* The same as the next, for elements of `size` bytes that leave no gap. */
static inline bool footprint_init_dense(struct footprint *footprint, uintptr_t address,
                                        int64_t count, int64_t size) {
  int64_t bytes = 0;
  if (UNLIKELY(__builtin_mul_overflow(count, size, &bytes) || bytes <= 0 || !address ||
               address >= ADDRESS_LIMIT || bytes > ADDRESS_LIMIT - (int64_t)address))
    return false;
  footprint_set_dense(footprint, address, bytes);
  return true;
}

/* False if it has no bytes, or lies outside any address space. */
bool footprint_init(struct footprint *footprint, uintptr_t address, int64_t count, int64_t extent,
                    const struct mpidbg_run *runs, uint32_t run_count);

static inline bool footprint_is_dense(const struct footprint *footprint) {
  return !footprint->runs && footprint->single.count == 1;
}

/* Called with each strided run, at its address. Returns true to stop. */
typedef bool run_visitor(const struct mpidbg_run *run, void *context);

/* Visits at least the runs that have a byte in [low, high). True if the visitor stopped it. */
bool footprint_visit(const struct footprint *footprint, int64_t low, int64_t high,
                     run_visitor *visit, void *context);

/* One of its bytes in [low, high), or 0. */
int64_t footprint_touches(const struct footprint *footprint, int64_t low, int64_t high);

/* A byte that both have, or 0. Gives up with -1 some time after `most_steps`. */
int64_t footprint_overlap(const struct footprint *a, const struct footprint *b, int64_t most_steps);

/* The first block of the run that ends after `address`; run->count if there is none. */
static inline int64_t run_block_after(const struct mpidbg_run *run, int64_t address) {
  int64_t past = address - run->offset - run->length;
  if (past < 0)
    return 0;
  return run->count == 1 ? 1 : MIN(past / run->stride + 1, run->count);
}

#endif
