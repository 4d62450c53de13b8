#include "site_cache.h"

#include "memory.h"
#include "site.h"

#include <string.h>

enum { BUCKETS = 8192, MAX_TRACES = BUCKETS / 2, ARENA_WORDS = 96 * 1024 };

struct site_cache {
  uint32_t traces;
  uint32_t used_words;
  uint32_t buckets[BUCKETS]; /* one more than a trace's place in the arena */
  uint64_t arena[ARENA_WORDS];
};

static const struct trace unknown;

static size_t words_for(unsigned depth) {
  return (sizeof(struct trace) + depth * sizeof(struct trace_frame)) / sizeof(uint64_t);
}

/* Innermost first: while the frames agree, the next slot is sure to be on the stack. */
static const uintptr_t *first_difference(const struct trace *trace) {
  for (unsigned i = 0; i < trace->depth; i++) {
    const uintptr_t *slot = (const uintptr_t *)(trace->sp + trace->frames[i].slot_offset);
    if (*slot != trace->frames[i].word)
      return slot;
  }
  return NULL;
}

static __attribute__((noinline)) const struct trace *add(struct site_cache *cache, uint32_t *bucket,
                                                         uintptr_t pc, uintptr_t sp) {
  struct stack stack;
  stack_take(&stack, pc);
  struct trace *trace = (struct trace *)&cache->arena[cache->used_words];
  *trace = (struct trace){.pc = pc, .sp = sp, .complete = stack.complete};
  for (unsigned i = 1; i < stack.depth; i++) {
    const struct frame *frame = &stack.frames[i];
    if (!frame->slot || frame->sp - sp > UINT32_MAX) {
      stack.depth = i; /* what cannot be confirmed is left out */
      trace->complete = false;
      break;
    }
    trace->frames[trace->depth++] =
        (struct trace_frame){(uintptr_t)frame->slot - sp, frame->sp - sp, *frame->slot};
  }
  trace->site = site_of_stack(&stack, false);
  *bucket = cache->used_words + 1;
  cache->used_words += words_for(trace->depth);
  cache->traces++;
  return trace;
}

static bool is_full(const struct site_cache *cache) {
  return cache->traces == MAX_TRACES ||
         cache->used_words + words_for(MPIDBG_STACK_DEPTH) > ARENA_WORDS;
}

const struct trace *site_cache_trace(uintptr_t pc, uintptr_t sp) {
  if (UNLIKELY(!self.sites) && !(self.sites = memory_allocate(sizeof *self.sites)))
    return &unknown;
  struct site_cache *cache = self.sites;
  uint64_t home = hash_mix(pc, sp << 16);
  for (uint64_t hash = home;;) {
    uint32_t *bucket = &cache->buckets[hash % BUCKETS];
    if (UNLIKELY(!*bucket)) {
      if (is_full(cache)) {
        memset(cache, 0, offsetof(struct site_cache, arena));
        bucket = &cache->buckets[home % BUCKETS];
      }
      return add(cache, bucket, pc, sp);
    }
    const struct trace *trace = (const struct trace *)&cache->arena[*bucket - 1];
    uintptr_t turn = 1;
    if (LIKELY(trace->pc == pc && trace->sp == sp)) {
      const uintptr_t *different = first_difference(trace);
      if (LIKELY(!different))
        return trace;
      /* Going on by the word that differs makes a decision tree of the stacks that start alike. */
      turn = *different;
    }
    hash = hash_mix(hash, turn);
  }
}

bool site_cache_confirms(const struct trace *trace, uintptr_t pc, uintptr_t sp) {
  return trace->pc == pc && trace->sp == sp && !first_difference(trace);
}

void site_cache_release(void) {
  memory_release(self.sites, sizeof *self.sites);
  self.sites = NULL;
}
