/* The allocator that the process has, which our wrappers pass their calls on to.
 *
 * It is looked up by the first allocation, before which there is only one thread, and it does not
 * change afterwards. So anybody may read it without a lock. */
#ifndef MPIDBG_HEAP_ALLOCATOR_H
#define MPIDBG_HEAP_ALLOCATOR_H

#include "heap/blocks.h"
#include "heap/fence.h"

struct allocator {
  void *(*malloc)(size_t);
  void *(*calloc)(size_t, size_t);
  void *(*realloc)(void *, size_t);
  void *(*memalign)(size_t, size_t);
  void *(*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void **, size_t, size_t);
  void *(*valloc)(size_t);
  size_t (*malloc_usable_size)(void *);
  void (*free)(void *); /* set last */
  size_t padding;       /* that we add to each block, for red zones */
};

#pragma GCC visibility push(hidden)
extern struct allocator allocator;
#pragma GCC visibility pop

bool allocator_look_up(void);

/* False only for the allocations of dlsym() itself, while it looks the allocator up. */
static inline bool allocator_is_ready(void) {
  return LIKELY(allocator.free) || allocator_look_up();
}

/* Finds out what kind it is. The rest need that. */
void allocator_identify(void);

/* Whether the program's free() comes through the shim. */
bool heap_is_visible(void);

/* Whether `delete` does, which an allocator such as jemalloc takes over. */
bool heap_sees_delete(void);

/* If so, it keeps bytes of its own after each block, and no two blocks ever touch. */
bool heap_is_glibcs(void);

static inline size_t heap_usable_bytes(void *block) {
  struct fenced fenced = fenced_at(block);
  return fenced.memory ? fenced.bytes : allocator.malloc_usable_size(block);
}

/* Asks the allocator whether it still has the block, in case a free() went past the shim. */
bool heap_confirms(struct block block);

#endif
