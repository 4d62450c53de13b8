#include "site_cache.h"

#include "callers.h"
#include "memory.h"
#include "module.h"
#include "store.h"

#include <string.h>

enum { BUCKETS = 8192, MAX_TRACES = BUCKETS / 2, ARENA_WORDS = 96 * 1024 };

struct site_cache {
  uint64_t unloads; /* another library may have the addresses of one that has gone */
  struct callers callers;
  uint32_t traces;
  uint32_t used_words;
  uint32_t buckets[BUCKETS]; /* one more than a trace's place in the arena */
  uint64_t arena[ARENA_WORDS];
};

static struct trace unknown;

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
  struct trace *trace = (struct trace *)&cache->arena[cache->used_words];
  *trace = (struct trace){.pc = pc, .sp = sp};
  callers_trace(&cache->callers, trace);
  *bucket = cache->used_words + 1;
  cache->used_words += words_for(trace->depth);
  cache->traces++;
  return trace;
}

static bool is_full(const struct site_cache *cache) {
  return cache->traces == MAX_TRACES ||
         cache->used_words + words_for(MPIDBG_STACK_DEPTH) > ARENA_WORDS;
}

static RARE struct site_cache *start_afresh(void) {
  if (self.sites)
    memset(self.sites, 0, offsetof(struct site_cache, arena));
  else
    self.sites = memory_allocate(sizeof *self.sites);
  if (self.sites)
    self.sites->unloads = module_unloads;
  else
    note_gap(MPIDBG_GAP_SITES);
  return self.sites;
}

const struct trace *site_cache_trace(uintptr_t pc, uintptr_t sp) {
  struct site_cache *cache = self.sites;
  if (UNLIKELY(!cache || cache->unloads != module_unloads) && !(cache = start_afresh()))
    return &unknown;
  uint64_t home = hash_mix(0, pc + (sp << 16));
  for (uint64_t hash = home;;) {
    uint32_t *bucket = &cache->buckets[hash % BUCKETS];
    if (UNLIKELY(!*bucket)) {
      if (is_full(cache)) {
        memset(cache->buckets, 0, sizeof cache->buckets);
        cache->traces = cache->used_words = 0;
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
