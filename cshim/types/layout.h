/* Builds the set of bytes that a datatype covers, as strided runs. Knows nothing of MPI. */
#ifndef MPIDBG_TYPES_LAYOUT_H
#define MPIDBG_TYPES_LAYOUT_H

#include "base/shim.h"

enum { LAYOUT_MAX_RUNS = 1 << 19 };

/* Starts zeroed. */
struct layout {
  struct mpidbg_run *runs;
  uint32_t count, capacity;
  bool unknown; /* too many runs, or made in a way that we cannot follow */
};

void layout_add_bytes(struct layout *layout, int64_t offset, int64_t length);

/* Adds `count` copies of `part`, `stride` apart. */
void layout_add(struct layout *layout, const struct layout *part, int64_t offset, int64_t count,
                int64_t stride);

/* Sorts the runs and fills in their reach. */
void layout_finish(struct layout *layout);

void layout_deinit(struct layout *layout);

/* Makes `run` cover `count` copies of itself, `stride` apart, if one run can say that. */
bool run_repeat(struct mpidbg_run *run, int64_t count, int64_t stride);

static inline int64_t run_end(const struct mpidbg_run *run) {
  return run->offset + (run->count - 1) * run->stride + run->length;
}

/* The first run of a finished layout that ends after `offset`, or `count`. */
static inline uint32_t first_run_reaching(const struct mpidbg_run *runs, uint32_t count,
                                          int64_t offset) {
  uint32_t first = 0;
  for (uint32_t last = count; first < last;) {
    uint32_t middle = first + (last - first) / 2;
    if (runs[middle].reach > offset)
      last = middle;
    else
      first = middle + 1;
  }
  return first;
}

#endif
