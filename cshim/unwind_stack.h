/* Takes the calling thread's stack, with the place where each return address is kept. */
#ifndef MPIDBG_UNWIND_STACK_H
#define MPIDBG_UNWIND_STACK_H

#include "shim.h"

struct frame {
  uintptr_t pc;
  uintptr_t sp;          /* the lowest address of the frame */
  const uintptr_t *slot; /* where the callee keeps `pc`; NULL if that is not known */
};

struct stack {
  unsigned depth;
  bool complete; /* it reaches the thread's first frame */
  struct frame frames[MPIDBG_STACK_DEPTH];
};

/* Starts at the frame that is at `first_pc`, which leaves out the shim's own. Slow. */
void stack_take(struct stack *stack, uintptr_t first_pc);

/* Whether any of its frames runs code in [low, high). */
bool stack_passes_through(const struct stack *stack, uintptr_t low, uintptr_t high);

/* Whether that call of the function is still under way. Reads no frame beyond it. */
bool stack_has_call(uintptr_t function, uintptr_t callers_sp);

#endif
