/* Which bytes of a write to a file stand for its data. The shim logs them, and the judge of races
 * compares them, so both are built with this.
 *
 * The choice goes by the place in the file, and is densest at the write's ends. So two writes that
 * overlap at their ends choose some of the same bytes, however little they share. */
#ifndef MPIDBG_TYPES_EXCERPT_H
#define MPIDBG_TYPES_EXCERPT_H

#include "base/ranges.h"

struct excerpt {
  struct mpidbg_run run;
  int64_t block;
  struct range piece; /* the latest; empty at first */
};

/* The run's bytes lie from 0 up, and no two of its blocks touch. */
static inline struct excerpt excerpt_of(struct mpidbg_run run) {
  return (struct excerpt){.run = run};
}

/* Moves `piece` on, in ascending order. False after the last. */
bool excerpt_next(struct excerpt *excerpt);

int64_t excerpt_bytes(struct mpidbg_run run);

#endif
