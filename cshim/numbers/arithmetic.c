#include "numbers/arithmetic.h"

#if defined(__x86_64__)

#include "base/memory.h"
#include "base/next_symbol.h"
#include "stack/call_frames.h"
#include "stack/module.h"

static struct range libm;
static uintptr_t announcer;

void arithmetic_init(void) {
  announcer = (uintptr_t)next_symbol("feraiseexcept");
  if (announcer)
    libm = module_segment((const void *)announcer);
}

unsigned arithmetic_depth(const struct stack *stack) {
  unsigned depth = 0;
  while (depth + 1 < stack->depth && (int64_t)stack->frames[depth].pc >= libm.low &&
         (int64_t)stack->frames[depth].pc < libm.high)
    depth++;
  return depth;
}

bool arithmetic_announces(const struct stack *stack) {
  return arithmetic_depth(stack) == 1 && function_at(stack->frames[0].pc) == announcer;
}

void arithmetic_keep_vectors(uint64_t vectors[16], const ucontext_t *context) {
  for (unsigned number = 0; number < 16; number++)
    memcpy(&vectors[number], &context->uc_mcontext.fpregs->_xmm[number], sizeof *vectors);
}

static uint64_t copy_of(void *copy, uintptr_t address, size_t bytes) {
  return memory_fetch(copy, address, bytes) ? address : 0;
}

void arithmetic_describe(struct mpidbg_arithmetic *arithmetic, const struct operation *operation,
                         unsigned lane, const struct stack *stack, const ucontext_t *context,
                         const uint64_t vectors[16]) {
  enum { RED_ZONE = 128 };
  unsigned depth = arithmetic_depth(stack);
  memset(arithmetic, 0, offsetof(struct mpidbg_arithmetic, start));
  arithmetic->operation = operation->kind;
  arithmetic->width = operation->width;
  arithmetic->operand_count = operation->operand_count;
  arithmetic->depth = depth;
  arithmetic->pc = stack->frames[depth].pc;
  for (unsigned position = 0; position < operation->operand_count; position++)
    arithmetic->operands[position] = operation_operand(operation, position, lane).bits;
  memcpy(arithmetic->vectors, vectors, sizeof arithmetic->vectors);
  if (depth + 1 >= stack->depth)
    return;
  struct cursor cursor;
  cursor_start_at(&cursor, context);
  for (unsigned steps = 0; steps < depth; steps++)
    cursor_step(&cursor);
  memcpy(arithmetic->registers, cursor.registers, sizeof arithmetic->registers);
  /* Scalars lie at either end of a frame, and Fortran's arguments just beyond, in the caller's. */
  uintptr_t end = arithmetic->frame_end = stack->frames[depth + 1].sp;
  uintptr_t reach = MIN(end + sizeof arithmetic->end / 2, MAX(stack_top(), end));
  arithmetic->start_address =
      copy_of(arithmetic->start, stack->frames[depth].sp - RED_ZONE, sizeof arithmetic->start);
  arithmetic->end_address =
      copy_of(arithmetic->end, reach - sizeof arithmetic->end, sizeof arithmetic->end);
}

#endif
