/* Follows a new NaN or infinity for some single steps, on x86-64.
 *
 * A function of libm may raise its exception on one number and return another, so the mark goes on
 * what it returns. An infinity has no room for a mark, so the places where it is stored stand in.
 */
#ifndef MPIDBG_NUMBERS_FOLLOWING_H
#define MPIDBG_NUMBERS_FOLLOWING_H

#include "numbers/origins.h"
#include "signals/context.h"

/* If there is anything to learn from it. */
void following_begin(struct origin *origin, const struct stack *stack);
void following_end(void);
bool following_is_on(void);

/* After each step. True if it wants another. */
bool following_go_on(ucontext_t *context);

#endif
