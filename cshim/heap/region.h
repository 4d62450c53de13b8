/* What kind of memory an address lies in. Callers hold the lock. */
#ifndef MPIDBG_HEAP_REGION_H
#define MPIDBG_HEAP_REGION_H

#include "base/witness.h"

enum region_kind {
  REGION_UNKNOWN, /* such as a mapping of the program's own, or a GPU's memory */
  REGION_STACK,   /* of the calling thread */
  REGION_HEAP,
  REGION_STATIC,
};

struct region {
  int64_t low, high;
  const char *name; /* of a static variable; without it, the bounds are its whole segment's */
  uint8_t kind;
  bool writable;
  struct witness witness; /* that it is still so; without a word, if nothing can tell */
};

/* Good until the next call. */
const struct region *region_of(int64_t address);

/* Lists the static data anew; the second only if a library has come or gone. They take the lock
 * themselves, because the loader's own lock must come first. */
void regions_refresh(void);
void regions_follow_loader(void);

/* Whether all of [low, high) is ordinary memory, which can be read without a second thought. */
bool region_is_plain(const struct region *region, int64_t low, int64_t high);

/* For each thread, before the first call. Not under the lock, since it allocates. */
void region_find_stack(void);

#endif
