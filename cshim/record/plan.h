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

enum { PLAN_KEY_WORDS = 9, PLAN_BUFFERS = 3, PLAN_OBJECTS = 3 };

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

/* The arguments that the call's answers depend on, as two parameters of the next functions. */
#define PLAN_KEY(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))

/* After call_begin(), in place of describing the call. False if there is no plan that holds. */
bool plan_follow(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                 size_t words);

/* Both of those, without any search, if the thread makes its calls in the same order as last time.
 * False, with nothing done, if it does not. */
bool plan_follow_next(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                      size_t words);

/* In place of call_forward(), for a call that had none to follow. It may get one for next time. */
void plan_forward(struct call *call, const uint64_t *key, size_t words);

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
