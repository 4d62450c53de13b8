/* Stacks that are taken before there is a state file, and become sites once there is one. They are
 * numbered from 1. The caller keeps threads from adding at once, and adds none after the first has
 * become a site. */
#ifndef MPIDBG_STACK_EARLY_STACKS_H
#define MPIDBG_STACK_EARLY_STACKS_H

#include "stack/unwind.h"

/* The calling thread's, with its Python frames. Returns 0 when there is no room. */
uint32_t early_stack_add(const struct stack *stack);

uint32_t early_stack_count(void);

/* Not under the state's lock. */
uint32_t early_stack_site(uint32_t number);

void early_stacks_release(void);

#endif
