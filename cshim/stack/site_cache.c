#include "stack/site_cache.h"

#include "base/memory.h"
#include "base/state_file.h"
#include "stack/frame_cache.h"

#include <string.h>

enum { BUCKETS = 8192, MAX_TRACES = BUCKETS / 2, ARENA_WORDS = 96 * 1024 };

struct site_cache {
  struct site_cache *next; /* of all that were ever made */
  atomic_bool taken;
  uint32_t mask; /* 0 once it is out of date, which leads to a bucket that stays empty */
  struct frame_cache frames;
  uint64_t generation; /* moves on whenever its traces stop being good */
  uint32_t traces;
  uint32_t used_words;
  uint32_t buckets[BUCKETS]; /* one more than a trace's place in the arena */
  uint64_t arena[ARENA_WORDS];
};

static struct trace unknown;
static struct site_cache *_Atomic caches;

static size_t words_for(unsigned depth) {
  return (sizeof(struct trace) + (depth + TRACE_STOPS) * sizeof(struct trace_frame)) /
         sizeof(uint64_t);
}

static __attribute__((noinline)) const struct trace *add(struct site_cache *cache, uint32_t *bucket,
                                                         uintptr_t pc, uintptr_t sp) {
  struct trace *trace = (struct trace *)&cache->arena[cache->used_words];
  *trace = (struct trace){.pc = pc, .sp = sp};
  frame_cache_trace(&cache->frames, trace);
  for (uintptr_t stop = 0; stop < TRACE_STOPS; stop++)
    trace->frames[trace->depth + stop] = (struct trace_frame){.word = stop};
  *bucket = cache->used_words + 1;
  cache->used_words += words_for(trace->depth);
  cache->traces++;
  return trace;
}

static bool is_full(const struct site_cache *cache) {
  return cache->traces == MAX_TRACES ||
         cache->used_words + words_for(MPIDBG_STACK_DEPTH) > ARENA_WORDS;
}

void site_caches_outdate(void) {
  for (struct site_cache *cache = caches; cache; cache = cache->next) {
    __atomic_store_n(&cache->mask, 0, __ATOMIC_RELAXED);
    __atomic_fetch_add(&cache->generation, 1, __ATOMIC_RELEASE);
  }
}

struct witness site_cache_witness(void) {
  if (!self.sites)
    return (struct witness){0};
  struct witness witness = witness_of_word(&self.sites->generation);
  atomic_thread_fence(memory_order_acquire);
  return __atomic_load_n(&self.sites->mask, __ATOMIC_RELAXED) ? witness : (struct witness){0};
}

/* Threads come and go, and leave their caches to the next. */
static RARE struct site_cache *take_cache(void) {
  struct site_cache *cache = caches;
  while (cache && (cache->taken || atomic_exchange(&cache->taken, true)))
    cache = cache->next;
  if (!cache && (cache = memory_allocate(sizeof *cache))) {
    cache->taken = true;
    cache->mask = BUCKETS - 1;
    cache->next = caches;
    while (!atomic_compare_exchange_weak(&caches, &cache->next, cache)) {
    }
  }
  if (!cache)
    note_gap(MPIDBG_GAP_SITES);
  return cache;
}

/* True if the search has to start again. */
static __attribute__((noinline)) bool make_room(struct site_cache *cache) {
  bool is_outdated = !__atomic_load_n(&cache->mask, __ATOMIC_RELAXED);
  if (!is_outdated && !is_full(cache))
    return false;
  if (is_outdated) {
    __atomic_store_n(&cache->mask, BUCKETS - 1, __ATOMIC_RELAXED);
    memset(&cache->frames, 0, sizeof cache->frames);
  }
  __atomic_fetch_add(&cache->generation, 1, __ATOMIC_RELAXED);
  memset(cache->buckets, 0, sizeof cache->buckets);
  cache->traces = cache->used_words = 0;
  return true;
}

static uint64_t home_of(uintptr_t pc, uintptr_t sp) { return hash_mix(0, pc + (sp << 16)); }

const struct trace *site_cache_trace(uintptr_t pc, uintptr_t sp) {
  if (UNLIKELY(!self.sites) && !(self.sites = take_cache()))
    return &unknown;
  struct site_cache *cache = self.sites;
  for (uint64_t hash = home_of(pc, sp);;) {
    uint32_t *bucket = &cache->buckets[hash & __atomic_load_n(&cache->mask, __ATOMIC_RELAXED)];
    if (UNLIKELY(!*bucket)) {
      if (make_room(cache))
        hash = home_of(pc, sp);
      else if (bucket == cache->buckets)
        hash = hash_mix(hash, 1);
      else
        return add(cache, bucket, pc, sp);
      continue;
    }
    const struct trace *trace = (const struct trace *)&cache->arena[*bucket - 1];
    uintptr_t turn = 1;
    if (LIKELY(trace->pc == pc && trace->sp == sp)) {
      const uintptr_t *different = trace_first_difference(trace, sp);
      if (LIKELY(!different))
        return trace;
      /* Going on by the word that differs makes a decision tree of the stacks that start alike. */
      turn = *different;
    }
    hash = hash_mix(hash, turn);
  }
}

bool site_cache_confirms(const struct trace *trace, uintptr_t pc, uintptr_t sp) {
  return trace->pc == pc && trace->sp == sp &&
         __atomic_load_n(&self.sites->mask, __ATOMIC_RELAXED) && !trace_first_difference(trace, sp);
}

void site_cache_release(void) {
  if (self.sites) {
    __atomic_store_n(&self.sites->mask, 0, __ATOMIC_RELAXED);
    self.sites->taken = false;
  }
  self.sites = NULL;
}
