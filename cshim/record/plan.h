/* Plans: what a call's arguments came to, kept for the next call with the same stack and arguments.
 *
 * A plan works nothing out. It is a copy of the answers of record/describe.h and of the checks, and
 * is made only if the checks had nothing to say. A call that follows it reports nothing either: at
 * the slightest doubt it takes the long way. Tags are no part of a plan, since they often change.
 * A line that walks through an array never repeats itself, and gets a plan whose buffer *moves*.
 *
 * A plan also keeps the records of its finished requests, to be posted again as they are. Readers
 * see those as unused, and know nothing of plans.
 *
 * Each thread has its own. Any thread may drop one, but only its own thread overwrites it, so the
 * plan of a call can be read until that call ends. Callers hold the lock.
 */
#ifndef MPIDBG_RECORD_PLAN_H
#define MPIDBG_RECORD_PLAN_H

#include "record/clearance.h"
#include "record/request.h"

enum { PLAN_KEY_WORDS = 9, PLAN_BUFFERS = 3, PLAN_COMM = 2, PLAN_OBJECTS };
enum { PLAN_BUCKET_BITS = 11, PLAN_SIGHTINGS = 4096, PLAN_CHUNK = 32, PLAN_CHUNKS = 64 };

struct plan {
  uintptr_t pc, sp;
  uint32_t id, site;
  uint64_t key[PLAN_KEY_WORDS];
  const struct trace *trace;
  struct witness stack;         /* that the trace is good */
  struct plan *successor;       /* the plan that the thread followed after this one, last time */
  uint64_t serial;              /* 0 once it is dropped */
  struct request_private *idle; /* the first of its requests that are not in use */
  uint32_t comm;
  uint8_t clearance_count, buffer_count;
  bool has_classes, moves;
  struct mpidbg_arguments arguments;
  struct counter_memo counters[2];      /* by role; a collective's is that of the sender */
  struct witness classes[PLAN_OBJECTS]; /* of the datatypes by role, and of the communicator */
  struct clearance clearances[PLAN_BUFFERS];
  struct share share;
  struct buffer_argument buffers[PLAN_BUFFERS];
  struct range room;  /* the addresses that its buffer may move to, if it `moves` */
  uintptr_t landmark; /* one that it was at lately */
  uint32_t moves_made;
  struct plan *next, **bucket;
  struct plan *older, *newer; /* by serial number, among those of all threads */
  struct plan_cache *cache;
};

struct plan_cache {
  struct plan *buckets[1 << PLAN_BUCKET_BITS];
  /* Hashes of calls that have come once. Most that never come again then cost no plan. */
  uint16_t sightings[PLAN_SIGHTINGS];
  struct plan *chunks[PLAN_CHUNKS];
  struct plan *first_free;
  uint32_t used, victim;
  uint64_t misses;
  bool is_taken, has_moving;
  struct plan_cache *next; /* of all that were ever made */
};

/* The arguments that the call's answers depend on, as the two parameters `key` and `words`. */
#define PLAN_KEY(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))

static inline uint64_t plan_hash(const struct call *call, const uint64_t *key, size_t words) {
  return hash_words(key, words) +
         ((uintptr_t)call->trace + call->record->site) * 0xff51afd7ed558ccdU;
}

static inline struct plan **plan_bucket(struct plan_cache *cache, uint64_t hash) {
  return &cache->buckets[hash >> (64 - PLAN_BUCKET_BITS)];
}

static inline bool plan_has_key(const struct plan *plan, const uint64_t *key, size_t first,
                                size_t words) {
#pragma GCC unroll 16
  for (size_t i = first; i < words; i++)
    if (UNLIKELY(plan->key[i] != key[i]))
      return false;
  return true;
}

/* Never, unless it moves. */
static inline bool plan_has_room_for(const struct plan *plan, uint64_t address) {
  return plan->room.low <= (int64_t)address && (int64_t)address < plan->room.high;
}

/* A plan that moves is filed without the first word of its key, which is its buffer's address. */
static inline struct plan *plan_find(const struct call *call, unsigned id, const uint64_t *key,
                                     size_t words, bool moves) {
  struct plan *plan = *plan_bucket(self.plans, plan_hash(call, key + moves, words - moves));
  while (plan && UNLIKELY(plan->trace != call->trace || plan->site != call->record->site ||
                          plan->id != id || !plan_has_key(plan, key, moves, words) ||
                          (moves && !plan_has_room_for(plan, key[0]))))
    plan = plan->next;
  return plan;
}

static inline uint32_t operand_datatype(const struct mpidbg_operand *operand) {
  return operand->has & MPIDBG_HAS_DATA ? operand->datatype : 0;
}

/* The thread's own, which it takes if need be. NULL if it can have none. */
struct plan_cache *plan_cache_take(void);

bool plan_cache_is_full(const struct plan_cache *cache);

/* Gives it a place and a serial number. It may drop any other for that. NULL without memory. */
struct plan *plan_add(const struct plan *fresh);
void plan_drop(struct plan *plan);
void plans_drop_all(void);

/* For a check that has found something, or whose answer might be another next time. */
static inline void plan_veto(void) { self.vetoes_plan = true; }

static inline struct counter_memo *plan_counter(const struct call *call, enum mpidbg_role role) {
  return call->plan ? &call->plan->counters[role] : NULL;
}

/* As request_create() and request_destroy(), but they use a plan's request again. */
struct request_private *plan_take_request(const struct call *call);
void plan_give_request(struct request_private *request);

/* For good, when what idle requests hold is needed: their records, or their proxies. */
void plans_stop_keeping_requests(void);

#endif
