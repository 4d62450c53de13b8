/* A stack as its thread remembers it: with the place of each return address, so that it can be
 * recognised without unwinding. Only that thread reads or writes it. */
#ifndef MPIDBG_STACK_TRACE_H
#define MPIDBG_STACK_TRACE_H

#include "base/shim.h"

/* A frame beyond the first. Offsets count from the trace's `sp`. */
struct trace_frame {
  uint32_t slot_offset;
  uint32_t sp_offset;
  uintptr_t word;
  uint64_t code; /* its frame word */
};

/* The latest buffer that check/given_buffers.c has looked at for a trace. */
struct trace_buffer {
  int64_t reach;
  uint32_t datatype, region_kind;
};

struct trace {
  uintptr_t pc;
  uintptr_t sp;
  uint64_t code; /* the frame word of `pc` */
  uint32_t site;
  uint32_t kept;                  /* one bit for each frame, from that of `pc`, that the site has */
  struct trace_buffer buffers[2]; /* by role */
  uint16_t depth;
  bool complete;               /* it reaches the thread's first frame */
  struct trace_frame frames[]; /* and then TRACE_STOPS more */
};

/* They expect different words in one slot. So a comparison with the stack ends there at the latest,
 * and need not count. */
enum { TRACE_STOPS = 2 };

/* Innermost first: while the frames agree, the next slot is sure to be on the stack. */
static inline const uintptr_t *trace_first_difference(const struct trace *trace, uintptr_t sp) {
  const struct trace_frame *frame = trace->frames;
#pragma GCC unroll 8
  while (*(const uintptr_t *)(sp + frame->slot_offset) == frame->word)
    frame++;
  return frame->sp_offset ? (const uintptr_t *)(sp + frame->slot_offset) : NULL;
}

/* The one part of a trace that its users change. */
static inline struct trace_buffer *trace_buffer(const struct trace *trace, enum mpidbg_role role) {
  return (struct trace_buffer *)&trace->buffers[role];
}

#endif
