/* Recognises a stack that the thread has had before, without unwinding it.
 *
 * The return address and stack pointer are not enough: a helper called from two lines has the same
 * pair. So a trace keeps where each return address lay, and is confirmed by reading those words.
 */
#ifndef MPIDBG_STACK_SITE_CACHE_H
#define MPIDBG_STACK_SITE_CACHE_H

#include "base/shim.h"

/* A frame beyond the first. Offsets count from the trace's `sp`. */
struct trace_frame {
  uint32_t slot_offset;
  uint32_t sp_offset;
  uintptr_t word;
  uint64_t code; /* its frame word */
};

struct trace {
  uintptr_t pc;
  uintptr_t sp;
  uint64_t code; /* the frame word of `pc` */
  uint32_t site;
  uint32_t kept;        /* one bit for each frame, from that of `pc`, that the site has */
  uint32_t farthest[2]; /* by role: the end of its buffers on the stack so far, from `sp` */
  uint16_t depth;
  bool complete; /* it reaches the thread's first frame */
  struct trace_frame frames[];
};

/* The one part of a trace that its users change. */
static inline uint32_t *trace_farthest(const struct trace *trace, enum mpidbg_role role) {
  return (uint32_t *)&trace->farthest[role];
}

/* Good until the thread's next call. `sp` is any address in the shim's outermost frame. */
const struct trace *site_cache_trace(uintptr_t pc, uintptr_t sp);

/* Whether it is what site_cache_trace() would return. */
bool site_cache_confirms(const struct trace *trace, uintptr_t pc, uintptr_t sp);

/* From any thread, once a library has gone: another may get its addresses. */
void site_caches_outdate(void);

void site_cache_release(void);

#endif
