/* Gives each thread a stack for signals, without which a stack overflow could not be reported.
 * The program sees none, and one of its own takes the place of ours. Its handlers never stay on
 * ours: they move to where they would have run without us.
 *
 * Each thread reads and writes only its own, also in signal handlers. */
#ifndef MPIDBG_SIGNALS_ALTERNATE_STACK_H
#define MPIDBG_SIGNALS_ALTERNATE_STACK_H

#include "base/shim.h"

#include <signal.h>

/* NULL outside a job, or without memory. Its first bytes are the caller's until it is adopted. */
void *altstack_create(void);
void altstack_destroy(void *stack);

/* For the calling thread, which destroys it at its end. Opens its signals of faults too. */
void altstack_adopt(void *stack);
bool altstack_is_adopted(void);

/* 0 if the thread has none to spare, as when `sp` lies in it. */
uintptr_t altstack_idle_top(uintptr_t sp);

/* Gives the calling thread a stack that stays in place even if the program sets one. That is for
 * signals that come while the program's memory is protected. */
void altstack_pin(void *stack, size_t bytes);
bool altstack_is_pinned(void);

/* What the program's sigaltstack() does. */
int altstack_change(const stack_t *wanted, stack_t *old);

/* Where a handler of the program's is to run. */
struct handler_stack {
  uintptr_t top;      /* 0 if that is where the kernel has put it */
  uintptr_t left_top; /* of the stack that it then moves from */
  bool is_programs;   /* it is the program's signal stack, of which the kernel does not know */
};

struct handler_stack altstack_for_handler(const ucontext_t *context, bool wants_signal_stack);

/* After moving there, and before moving back to the place that this returns. */
void altstack_arrive(const struct handler_stack *stack);
uintptr_t altstack_leave(const struct handler_stack *stack);

/* Gives the kernel the pinned stack back, after a handler has jumped out of the program's. False
 * while that is still in use. */
bool altstack_restore(void);

#endif
