/* Whether the stack frame that holds a buffer has returned. A frame is known by its return
 * address, and by where that is kept. */
#ifndef MPIDBG_STACK_FRAME_LIFETIME_H
#define MPIDBG_STACK_FRAME_LIFETIME_H

#include "stack/trace.h"

struct scope {
  const uintptr_t *slot; /* NULL: the buffer is not in a frame that we know */
  uintptr_t word;
  uintptr_t root; /* of the stack: a coroutine has another. 0 if the trace was cut short */
  uint32_t thread;
  uint32_t depth; /* of the frame, in the stack of the post */
  uint32_t kept;  /* the frames of that stack that its site has */
};

struct scope scope_of(int64_t address, const struct trace *trace);

/* -1 if the site of the post lacks that frame. */
static inline int scope_depth_in_site(const struct scope *scope) {
  uint32_t frame = 1U << scope->depth;
  return scope->kept & frame ? __builtin_popcount(scope->kept & (frame - 1)) : -1;
}

/* The end of the frame that holds the address; INT64_MAX if the trace does not show it. */
int64_t scope_end(int64_t address, const struct trace *trace);

struct frame_bounds {
  int64_t low, high; /* both 0 if no frame holds the address */
  unsigned depth;
};

/* By unwinding from `pc`, as a cached trace may be wrong about frames that vary in size. Lets go of
 * the lock meanwhile. */
struct frame_bounds scope_exact_frame(int64_t address, uintptr_t pc);

/* `now` is a trace of the calling thread. */
bool scope_has_ended(const struct scope *scope, const struct trace *now);

#endif
