#include "stack/unwind.h"

#include "base/process.h"
#include "stack/call_frames.h"

#include <pthread.h>
#include <unistd.h>

enum { LONGEST_SEARCH = 512 }; /* frames */

extern void *__libc_stack_end __attribute__((weak)); // NOLINT

static struct frame frame_at(const struct cursor *cursor) {
  return (struct frame){cursor->pc, cursor->registers[DWARF_SP], cursor->slot};
}

static void note_flaw(struct stack *stack, enum stride stride, const struct cursor *cursor) {
  if (stride == STRIDE_BAD_POINTER) {
    stack->flaw = MPIDBG_FLAW_FRAME_POINTER;
    stack->flawed_word = cursor->registers[DWARF_FP];
  } else if (stride == STRIDE_NO_CODE || stride == STRIDE_NO_TABLE) {
    stack->flaw = stride == STRIDE_NO_CODE ? MPIDBG_FLAW_NO_CODE : MPIDBG_FLAW_NO_TABLE;
    stack->flawed_word = cursor->pc;
  }
}

/* Adds the cursor's frame and those beyond it. */
static void follow(struct stack *stack, struct cursor *cursor) {
  unsigned first = stack->depth;
  /* A signal may have stopped in assembly code whose table is wrong. */
  bool is_trusted = true;
  enum stride stride = STRIDE_TAKEN;
  while (stride == STRIDE_TAKEN && stack->depth < MPIDBG_STACK_DEPTH) {
    is_trusted &= !cursor->context || stack->depth == first;
    stack->frames[stack->depth++] = frame_at(cursor);
    stride = cursor_step(cursor);
  }
  stack->complete = stride == STRIDE_OUTERMOST;
  if (is_trusted && (stack->depth > first + 1 || stride == STRIDE_BAD_POINTER))
    note_flaw(stack, stride, cursor);
  if (stride == STRIDE_NO_CODE && !cursor->context && stack->depth > 1)
    stack->depth--;
}

static void clear(struct stack *stack) {
  stack->depth = 0;
  stack->complete = false;
  stack->flaw = MPIDBG_FLAW_NONE;
  stack->flawed_word = 0;
}

static bool advance_to(struct cursor *cursor, uintptr_t pc) {
  for (int steps = 0; cursor->pc != pc; steps++)
    if (steps == LONGEST_SEARCH || cursor_step(cursor) != STRIDE_TAKEN)
      return false;
  return true;
}

__attribute__((noinline)) void stack_take(struct stack *stack, uintptr_t first_pc) {
  struct cursor cursor;
  cursor_start_here(&cursor);
  clear(stack);
  if (advance_to(&cursor, first_pc))
    follow(stack, &cursor);
  else
    stack->frames[stack->depth++] = (struct frame){.pc = first_pc};
}

__attribute__((noinline)) unsigned stack_take_registers(struct mpidbg_frame *frames,
                                                        uintptr_t first_pc) {
#if defined(__x86_64__)
  static const uint8_t saved[] = {3, 6, 12, 13, 14, 15};
#else
  static const uint8_t saved[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#endif
  struct cursor cursor;
  cursor_start_here(&cursor);
  unsigned depth = 0;
  for (bool goes_on = advance_to(&cursor, first_pc); goes_on && depth < MPIDBG_STACK_DEPTH;
       depth++) {
    frames[depth] = (struct mpidbg_frame){.pc = cursor.pc, .sp = cursor.registers[DWARF_SP]};
    for (size_t i = 0; i < COUNT_OF(saved); i++)
      frames[depth].saved[i] = cursor.registers[saved[i]];
    goes_on = cursor_step(&cursor) == STRIDE_TAKEN;
  }
  return depth;
}

void stack_take_at(struct stack *stack, const void *context, bool is_astray) {
  struct cursor cursor;
  cursor_start_at(&cursor, context);
  clear(stack);
  if (is_astray) {
    stack->frames[stack->depth++] = frame_at(&cursor);
    /* No table knows the place that a bad pointer led to, so go on as if that had returned. */
    if (!cursor_leave_entry(&cursor) || !function_at(cursor.pc - 1))
      return;
  }
  follow(stack, &cursor);
  if (is_astray) /* after a bad return, that was a guess */
    stack->flaw = MPIDBG_FLAW_NONE;
}

bool stack_passes_through(const struct stack *stack, uintptr_t low, uintptr_t high) {
  for (unsigned i = 0; i < stack->depth; i++)
    if (stack->frames[i].pc >= low && stack->frames[i].pc < high)
      return true;
  return false;
}

__attribute__((noinline)) bool stack_has_signal(const void *context) {
  struct cursor cursor;
  cursor_start_here(&cursor);
  for (int steps = 0; steps < LONGEST_SEARCH && cursor_step(&cursor) == STRIDE_TAKEN; steps++)
    if (cursor.context && (!context || cursor.context == context))
      return true;
  return false;
}

uintptr_t stack_top(void) {
  static THREAD_LOCAL uintptr_t top;
  if (!top) {
    /* libc keeps a thread's descriptor just above its stack. */
    bool is_first = process_thread_id() == getpid() && &__libc_stack_end;
    top = is_first ? (uintptr_t)__libc_stack_end : (uintptr_t)pthread_self();
  }
  return top;
}

bool stack_may_be_threads(uintptr_t sp) { return stack_top() - sp < UINT64_C(1) << 34; }
