/* Memory for dlsym() while it looks up the real allocator. It is zeroed, and never used again. Only
 * one thread exists while blocks are handed out. */
#ifndef MPIDBG_HEAP_BOOTSTRAP_H
#define MPIDBG_HEAP_BOOTSTRAP_H

#include "base/shim.h"

enum { BOOTSTRAP_ALIGNMENT = 16, BOOTSTRAP_BYTES = 4096 };

struct bootstrap {
  _Alignas(BOOTSTRAP_ALIGNMENT) char bytes[BOOTSTRAP_BYTES];
  size_t used;
};

/* NULL when it has run out. */
static inline void *bootstrap_allocate(struct bootstrap *arena, size_t bytes) {
  if (bytes > sizeof arena->bytes - arena->used)
    return NULL;
  void *block = arena->bytes + arena->used;
  arena->used += (bytes + BOOTSTRAP_ALIGNMENT - 1) / BOOTSTRAP_ALIGNMENT * BOOTSTRAP_ALIGNMENT;
  return block;
}

static inline bool bootstrap_owns(const struct bootstrap *arena, const void *block) {
  return (uintptr_t)block - (uintptr_t)arena->bytes < sizeof arena->bytes;
}

/* At least the size of a block of its own, and all readable. */
static inline size_t bootstrap_bytes_from(const struct bootstrap *arena, const void *block) {
  return arena->bytes + sizeof arena->bytes - (const char *)block;
}

#endif
