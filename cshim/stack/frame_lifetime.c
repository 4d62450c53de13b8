#include "stack/frame_lifetime.h"

#include "base/lock.h"
#include "stack/damage.h"
#include "stack/unwind.h"

static uintptr_t root_of(const struct trace *trace) {
  return trace->complete && trace->depth ? trace->sp + trace->frames[trace->depth - 1].sp_offset
                                         : 0;
}

struct scope scope_of(int64_t address, const struct trace *trace) {
  if (address < (int64_t)trace->sp || (int64_t)trace->sp < self.stack_low)
    return (struct scope){0};
  for (unsigned i = 0; i < trace->depth; i++) {
    const struct trace_frame *caller = &trace->frames[i];
    if ((uintptr_t)address - trace->sp < caller->sp_offset)
      return (struct scope){(const uintptr_t *)(trace->sp + caller->slot_offset),
                            caller->word,
                            root_of(trace),
                            self.index,
                            i,
                            trace->kept};
  }
  return (struct scope){0};
}

int64_t scope_end(int64_t address, const struct trace *trace) {
  struct scope scope = scope_of(address, trace);
  return scope.slot ? (int64_t)(trace->sp + trace->frames[scope.depth].sp_offset) : INT64_MAX;
}

RARE struct frame_bounds scope_exact_frame(int64_t address, uintptr_t pc) {
  struct stack stack;
  state_unlock();
  stack_take(&stack, pc);
  damage_note(&stack);
  state_lock();
  for (unsigned i = 0; i + 1 < stack.depth; i++) {
    struct frame_bounds frame = {(int64_t)stack.frames[i].sp, (int64_t)stack.frames[i + 1].sp, i};
    if (frame.low <= address && address < frame.high)
      return frame;
  }
  return (struct frame_bounds){0};
}

bool scope_has_ended(const struct scope *scope, const struct trace *now) {
  int64_t slot = (int64_t)(uintptr_t)scope->slot;
  if (scope->thread != self.index || slot < self.stack_low || slot >= self.stack_high)
    return false;
  for (unsigned i = 0; i < now->depth; i++)
    if (now->frames[i].word == scope->word)
      return false;
  /* Deeper calls may have left the old return address alone, but then they show in the trace. */
  if (*scope->slot != scope->word)
    return !damage_may_be_at(scope->slot);
  return scope->root && scope->root == root_of(now);
}
