/* Takes the calling thread's stack, with the place where each return address is kept. A stack
 * that is overwritten is taken as far as it is intact. */
#ifndef MPIDBG_STACK_UNWIND_H
#define MPIDBG_STACK_UNWIND_H

#include "base/shim.h"

struct frame {
  uintptr_t pc;
  uintptr_t sp;          /* the lowest address of the frame */
  const uintptr_t *slot; /* where the callee keeps `pc`; NULL if that is not known */
};

struct stack {
  unsigned depth;
  bool complete;         /* it reaches the thread's first frame */
  enum mpidbg_flaw flaw; /* that ended it otherwise, with the word in question */
  uintptr_t flawed_word;
  struct frame frames[MPIDBG_STACK_DEPTH];
};

/* Starts at the frame that is at `first_pc`, which leaves out the shim's own. Slow. */
void stack_take(struct stack *stack, uintptr_t first_pc);

/* The same frames, at most MPIDBG_STACK_DEPTH, with their registers. Returns how many. */
unsigned stack_take_registers(struct mpidbg_frame *frames, uintptr_t first_pc);

/* Starts at the instruction that a signal interrupted. `is_astray`: that is no code. */
void stack_take_at(struct stack *stack, const void *context, bool is_astray);

/* Whether any of its frames runs code in [low, high). */
bool stack_passes_through(const struct stack *stack, uintptr_t low, uintptr_t high);

/* Whether the handler that was given this context is still running; with NULL, any. */
bool stack_has_signal(const void *context);

/* The upper end of the stack that the calling thread began on. */
uintptr_t stack_top(void);

/* False for a stack that is sure to be another, such as one on the heap. */
bool stack_may_be_threads(uintptr_t sp);

#endif
