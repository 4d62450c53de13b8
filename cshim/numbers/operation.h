/* The floating-point instruction at which a signal has stopped a thread. For x86-64 only. */
#ifndef MPIDBG_NUMBERS_OPERATION_H
#define MPIDBG_NUMBERS_OPERATION_H

#include "base/ranges.h"
#include "numbers/fpu.h"
#include "numbers/marks.h"

struct operation {
  enum mpidbg_operator kind;
  unsigned width;        /* of an operand's lanes; 0 for an instruction that we do not know */
  unsigned result_width; /* 0 if it gives no floating-point number */
  unsigned result;       /* the register */
  unsigned operand_count;
  uint32_t lanes;         /* one bit for each that it works on */
  uintptr_t addresses[3]; /* of the operands that are in memory */
  bool has_literal_zero;  /* it divides by a register that the instruction before has cleared */
  uint8_t operands[3][VECTOR_BYTES]; /* in the order of enum mpidbg_operator */
};

void operation_decode(struct operation *operation, const ucontext_t *context);

static inline struct number operation_operand(const struct operation *operation, unsigned position,
                                              unsigned lane) {
  return number_in(operation->operands[position] + (size_t)lane * operation->width,
                   operation->width);
}

/* Whether the next instruction can run as a single step, unnoticed. If it stores a register,
 * `stored` gets its bytes. */
bool operation_can_step(const ucontext_t *context, struct range *stored);

#endif
