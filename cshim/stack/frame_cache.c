#include "stack/frame_cache.h"

#include "stack/damage.h"
#include "stack/events.h"

enum sequel { UNSEEN, HAS_CALLER, IS_FIRST, IS_LAST_CONFIRMED };
enum { WAYS = 2 };

static struct known_frame *set_of(struct frame_cache *cache, uintptr_t word, uintptr_t sp) {
  return &cache->frames[hash_mix(word, sp) % (KNOWN_FRAMES / WAYS) * WAYS];
}

static struct known_frame *find(struct frame_cache *cache, uintptr_t word, uintptr_t sp) {
  struct known_frame *set = set_of(cache, word, sp);
  for (int way = 0; way < WAYS; way++)
    if (set[way].word == word && set[way].sp == sp)
      return &set[way];
  return NULL;
}

static void remember(struct frame_cache *cache, struct known_frame frame) {
  struct known_frame *known = find(cache, frame.word, frame.sp);
  if (known && frame.sequel == UNSEEN)
    return;
  if (!known) {
    known = set_of(cache, frame.word, frame.sp);
    memmove(known + 1, known, (WAYS - 1) * sizeof *known);
  }
  *known = frame;
}

/* While the frames are known, the next slot is sure to be on the stack. */
static bool recall(struct frame_cache *cache, struct trace *trace, struct code *codes) {
  uintptr_t word = trace->pc;
  uintptr_t sp = trace->sp;
  for (unsigned depth = 0;; depth++) {
    const struct known_frame *frame = find(cache, word, sp);
    if (!frame)
      return false;
    codes[depth] = frame->code;
    if (frame->sequel != HAS_CALLER || depth == MPIDBG_STACK_DEPTH - 1) {
      trace->depth = depth;
      trace->complete = frame->sequel == IS_FIRST;
      return frame->sequel != UNSEEN || depth == MPIDBG_STACK_DEPTH - 1;
    }
    uintptr_t slot = sp + frame->slot_offset;
    word = *(const uintptr_t *)slot;
    sp += frame->sp_offset;
    if (sp - trace->sp > UINT32_MAX)
      return false;
    trace->frames[depth] = (struct trace_frame){slot - trace->sp, sp - trace->sp, word, 0};
  }
}

static void locate(struct frame_cache *cache, const struct stack *stack, struct code *codes) {
  struct code fresh[MPIDBG_STACK_DEPTH];
  unsigned positions[MPIDBG_STACK_DEPTH];
  unsigned count = 0;
  for (unsigned i = 0; i < stack->depth; i++) {
    uintptr_t pc = stack->frames[i].pc;
    const struct known_code *known = &cache->codes[hash_mix(0, pc) % KNOWN_CODES];
    codes[i] = known->code;
    if (known->pc != pc) {
      positions[count] = i;
      fresh[count++].word = pc;
    }
  }
  if (!count)
    return;
  on_new_code();
  codes_locate(fresh, count);
  while (count--) {
    uintptr_t pc = stack->frames[positions[count]].pc;
    codes[positions[count]] = fresh[count];
    cache->codes[hash_mix(0, pc) % KNOWN_CODES] = (struct known_code){pc, fresh[count]};
  }
}

static __attribute__((noinline)) void unwind(struct frame_cache *cache, struct trace *trace,
                                             struct code *codes) {
  struct stack stack;
  stack_take(&stack, trace->pc);
  damage_note(&stack);
  locate(cache, &stack, codes);
  struct known_frame known = {trace->pc, trace->sp, .code = codes[0]};
  trace->depth = 0;
  for (unsigned i = 1; i < stack.depth; i++) {
    const struct frame *frame = &stack.frames[i];
    if (!frame->slot || frame->sp - trace->sp > UINT32_MAX || (uintptr_t)frame->slot < known.sp)
      break; /* what cannot be confirmed is left out */
    known.slot_offset = (uintptr_t)frame->slot - known.sp;
    known.sp_offset = frame->sp - known.sp;
    known.sequel = HAS_CALLER;
    remember(cache, known);
    known = (struct known_frame){*frame->slot, frame->sp, .code = codes[i]};
    trace->frames[trace->depth++] = (struct trace_frame){(uintptr_t)frame->slot - trace->sp,
                                                         frame->sp - trace->sp, *frame->slot, 0};
  }
  trace->complete = stack.complete && trace->depth + 1U == stack.depth;
  if (trace->complete)
    known.sequel = IS_FIRST;
  else if (trace->depth < MPIDBG_STACK_DEPTH - 1)
    known.sequel = IS_LAST_CONFIRMED;
  remember(cache, known);
}

void frame_cache_trace(struct frame_cache *cache, struct trace *trace) {
  struct code codes[MPIDBG_STACK_DEPTH];
  codes[0] = (struct code){0};
  if (!recall(cache, trace, codes))
    unwind(cache, trace, codes);
  trace->code = codes[0].word;
  for (unsigned i = 0; i < trace->depth; i++)
    trace->frames[i].code = codes[i + 1].word;
  trace->site = site_of_codes(codes, trace->depth + 1, &trace->kept);
}
