/* Keeps what a reader needs to show one execution of an instruction, with the variables of its
 * line. For signal handlers on x86-64. */
#ifndef MPIDBG_NUMBERS_ARITHMETIC_H
#define MPIDBG_NUMBERS_ARITHMETIC_H

#include "numbers/operation.h"
#include "stack/unwind.h"

void arithmetic_init(void);

/* Of the innermost frame outside libm. */
unsigned arithmetic_depth(const struct stack *stack);

/* Whether the stack stands in feraiseexcept(), and libm has not called that itself. */
bool arithmetic_announces(const struct stack *stack);

void arithmetic_keep_vectors(uint64_t vectors[16], const ucontext_t *context);

/* `context` stands at the instruction, and `vectors` are from before it. */
void arithmetic_describe(struct mpidbg_arithmetic *arithmetic, const struct operation *operation,
                         unsigned lane, const struct stack *stack, const ucontext_t *context,
                         const uint64_t vectors[16]);

#endif
