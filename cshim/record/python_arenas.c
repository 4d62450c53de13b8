#include "record/python_arenas.h"

#include "base/next_symbol.h"
#include "record/allocations.h"

/* CPython's PyObjectArenaAllocator. */
static struct arena_allocator {
  void *context;
  void *(*allocate)(void *context, size_t bytes);
  void (*release)(void *context, void *arena, size_t bytes);
} next;

static void *allocate(void *context, size_t bytes) {
  void *arena = next.allocate(context, bytes);
  if (arena && allocation_is_due(bytes))
    allocation_sample(arena, bytes, 0, __builtin_return_address(0));
  return arena;
}

static void release(void *context, void *arena, size_t bytes) {
  if (sample_may_be(arena))
    allocation_release(arena);
  next.release(context, arena, bytes);
}

void python_arenas_init(void) {
  void (*get)(struct arena_allocator *) = any_symbol("PyObject_GetArenaAllocator");
  void (*set)(struct arena_allocator *) = any_symbol("PyObject_SetArenaAllocator");
  if (!get || !set)
    return;
  get(&next);
  if (next.allocate && next.release)
    set(&(struct arena_allocator){next.context, allocate, release});
}
