/* Steps from a frame to its caller's, by the unwind tables (DWARF's call frame information).
 *
 * libgcc's unwinder believes the stack, and faults on one that the program has overwritten. This
 * one checks each address before it reads there. It takes no memory, so it works in a signal
 * handler.
 */
#ifndef MPIDBG_STACK_CALL_FRAMES_H
#define MPIDBG_STACK_CALL_FRAMES_H

#include "stack/frame_rules.h"

struct cursor {
  uintptr_t registers[DWARF_REGISTERS];
  uintptr_t pc;
  const uintptr_t *slot; /* where the callee keeps `pc`; NULL if that is not in memory */
  const void *context;   /* of the signal that interrupted this frame, or NULL */
  uintptr_t low, high;   /* memory that is known to be readable */
};

enum stride {
  STRIDE_TAKEN,
  STRIDE_OUTERMOST,   /* the tables say that it has no caller */
  STRIDE_UNKNOWN,     /* they say what we cannot follow */
  STRIDE_NO_TABLE,    /* `pc` is in memory that has none, and may be code or data */
  STRIDE_NO_CODE,     /* there is no memory at `pc` */
  STRIDE_BAD_POINTER, /* the frame pointer leads to no memory, or back down the stack */
};

void cursor_finish_here(struct cursor *cursor);

/* At the caller's own frame, which must outlast the walk. */
static inline __attribute__((always_inline)) void cursor_start_here(struct cursor *cursor) {
  *cursor = (struct cursor){0};
#if defined(__x86_64__)
  __asm__ volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1); mov %%r12, 96(%1);"
                   "mov %%r13, 104(%1); mov %%r14, 112(%1); mov %%r15, 120(%1); lea 0(%%rip), %0"
                   : "=&a"(cursor->pc)
                   : "D"(cursor->registers)
                   : "memory");
#else
  __asm__ volatile("stp x19, x20, [%1, 152]; stp x21, x22, [%1, 168]; stp x23, x24, [%1, 184];"
                   "stp x25, x26, [%1, 200]; stp x27, x28, [%1, 216]; stp x29, x30, [%1, 232];"
                   "mov %0, sp; str %0, [%1, 248]; adr %0, ."
                   : "=&r"(cursor->pc)
                   : "r"(cursor->registers)
                   : "memory");
#endif
  cursor_finish_here(cursor);
}

/* At the frame that a signal interrupted. */
void cursor_start_at(struct cursor *cursor, const void *context);

/* Moves to the caller as from a function that has only just been called. */
bool cursor_leave_entry(struct cursor *cursor);

/* Unless it is taken, the cursor stays at its frame. */
enum stride cursor_step(struct cursor *cursor);

#endif
