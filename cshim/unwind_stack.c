#include "unwind_stack.h"

#include <unwind.h>

struct walk {
  struct stack *stack;
  uintptr_t first_pc;
  uintptr_t callee_sp;
};

static const uintptr_t *find_slot(uintptr_t pc, uintptr_t callee_sp, uintptr_t sp) {
#if defined(__x86_64__)
  (void)callee_sp;
  const uintptr_t *pushed = (const uintptr_t *)sp - 1;
  return *pushed == pc ? pushed : NULL;
#else
  /* The callee saves the link register near its frame's bottom, maybe with a signature on top. */
  enum { SEARCHED_WORDS = 512 };
  const uintptr_t address_mask = ((uintptr_t)1 << MPIDBG_OFFSET_BITS) - 1;
  const uintptr_t *word = (const uintptr_t *)callee_sp;
  for (int i = 0; i < SEARCHED_WORDS && (uintptr_t)word < sp; i++, word++)
    if ((*word & address_mask) == pc)
      return word;
  return NULL;
#endif
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument) {
  struct walk *walk = argument;
  struct stack *stack = walk->stack;
  int interrupted = 0;
  uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
  uintptr_t sp = _Unwind_GetCFA(context); /* the callee's CFA, at this point of the walk */
  uintptr_t callee_sp = walk->callee_sp;
  walk->callee_sp = sp;
  if (!pc) {
    stack->complete = true;
    return _URC_END_OF_STACK;
  }
  if (!stack->depth && pc != walk->first_pc)
    return _URC_NO_REASON;
  if (stack->depth == MPIDBG_STACK_DEPTH)
    return _URC_END_OF_STACK;
  const uintptr_t *slot = interrupted ? NULL : find_slot(pc, callee_sp, sp);
  stack->frames[stack->depth++] = (struct frame){pc, sp, slot};
  return _URC_NO_REASON;
}

void stack_take(struct stack *stack, uintptr_t first_pc) {
  struct walk walk = {stack, first_pc, 0};
  stack->depth = 0;
  stack->complete = false;
  _Unwind_Backtrace(visit, &walk);
  if (!stack->depth) {
    stack->frames[stack->depth++] = (struct frame){.pc = first_pc};
    stack->complete = false;
  }
}

bool stack_passes_through(const struct stack *stack, uintptr_t low, uintptr_t high) {
  for (unsigned i = 0; i < stack->depth; i++)
    if (stack->frames[i].pc >= low && stack->frames[i].pc < high)
      return true;
  return false;
}

struct search {
  uintptr_t function, callers_sp;
  bool was_in_it, found;
};

static _Unwind_Reason_Code look_for_call(struct _Unwind_Context *context, void *argument) {
  struct search *search = argument;
  search->found = search->was_in_it && _Unwind_GetCFA(context) == search->callers_sp;
  search->was_in_it = _Unwind_GetRegionStart(context) == search->function;
  return _Unwind_GetCFA(context) < search->callers_sp ? _URC_NO_REASON : _URC_END_OF_STACK;
}

bool stack_has_call(uintptr_t function, uintptr_t callers_sp) {
  struct search search = {function, callers_sp, false, false};
  _Unwind_Backtrace(look_for_call, &search);
  return search.found;
}
