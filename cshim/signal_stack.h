/* Gives each thread a stack for signals, without which a stack overflow could not be reported.
 * The program sees none, and one of its own takes the place of ours. */
#ifndef MPIDBG_SIGNAL_STACK_H
#define MPIDBG_SIGNAL_STACK_H

#include "shim.h"

#include <signal.h>

/* NULL outside a job, or without memory. Its first bytes are the caller's until it is adopted. */
void *signal_stack_create(void);
void signal_stack_destroy(void *stack);

/* For the calling thread, which destroys it at its end. */
void signal_stack_adopt(void *stack);

/* Turns what the kernel says of the thread's signal stack into what the program expects. */
void signal_stack_disguise(stack_t *stack);

#endif
