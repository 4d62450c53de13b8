/* Writes the rank's log (see contract/log.h). Callers hold the lock, unless it says otherwise.
 *
 * Most programs go round in loops. Once one has shown its period, an action that is as predicted
 * only raises a count, so a regular loop takes no room however long it runs. */
#ifndef MPIDBG_ORDER_LOG_H
#define MPIDBG_ORDER_LOG_H

#include "base/state_file.h"

/* The raw arguments of a call, which decide its action but for the position. They do so within a
 * loop that runs as predicted, since all else that matters is changed only by logged actions. */
struct log_key {
  uint32_t site, window;
  int32_t target;
  uint16_t call, op;
  int64_t count;
  uint64_t datatype;
};

struct prediction {
  struct log_key key; /* of the call that it last came true for; or zero */
  struct mpidbg_action action;
  int64_t offset_step, position_step;
  uint32_t epoch_step, ticket_step;
  struct prediction *next;
};

struct action_log {
  bool is_on;                  /* may be read without the lock */
  uint16_t flags;              /* that the next action gets besides its own */
  uint32_t starts;             /* how often it has been switched on */
  struct prediction *expected; /* or NULL */
  int64_t *repeats;
};

#pragma GCC visibility push(hidden)
extern struct action_log action_log;
#pragma GCC visibility pop

void log_init(void);

/* All members have just made this window or file together. Keeps the log on until it is freed.
 * False if it cannot be followed, as at level `record`. */
bool log_open(uint32_t comm, uint64_t object, int64_t unit, int64_t bytes);

/* Before log_open(), for one who can tell what the rank has heard so far. */
void log_switch_on(void);

/* For as long as the rank shares memory with others, through which it may hear from them unseen. */
void log_share_memory(int change);

/* The rank has heard from another, unless the next action turns out to say from whom. */
void log_expect_source(bool is_missing);

/* Off the fast path. */
void log_write(const struct mpidbg_action *action);
void log_append_slowly(struct mpidbg_action action);

static inline bool action_is(const struct mpidbg_action *a, const struct mpidbg_action *b) {
  return a->position == b->position && a->site == b->site && a->kind == b->kind &&
         a->access == b->access && a->flags == b->flags && a->peer == b->peer &&
         a->object == b->object && a->call == b->call && a->op == b->op &&
         a->element_bytes == b->element_bytes && a->content == b->content &&
         a->length == b->length && a->stride == b->stride && a->count == b->count &&
         a->offset == b->offset && a->epoch == b->epoch && a->ticket == b->ticket;
}

static inline void prediction_advance(struct prediction *prediction) {
  struct mpidbg_action *action = &prediction->action;
  action->offset = (int64_t)((uint64_t)action->offset + prediction->offset_step);
  action->position = (int64_t)((uint64_t)action->position + prediction->position_step);
  action->epoch += prediction->epoch_step;
  action->ticket += prediction->ticket_step;
}

static inline void prediction_confirm(struct prediction *expected) {
  prediction_advance(expected);
  action_log.expected = expected->next;
  __atomic_store_n(action_log.repeats, *action_log.repeats + 1, __ATOMIC_RELAXED);
}

/* Only while the log is on. log_append_slowly() is the same without the inlining. Returns the
 * prediction that has come true, which may be given a key, or NULL. */
static inline struct prediction *log_append(struct mpidbg_action action) {
  struct prediction *expected = action_log.expected;
  action.flags |= action_log.flags;
  if (UNLIKELY(!expected || !action_is(&action, &expected->action))) {
    log_write(&action);
    return NULL;
  }
  prediction_confirm(expected);
  return expected;
}

/* Appends the expected action if the call is the same as last time, without working it out. */
static inline bool log_repeat(struct log_key key, int64_t position) {
  struct prediction *expected = action_log.expected;
  if (UNLIKELY(!expected || expected->action.position != position ||
               expected->key.site != key.site || expected->key.window != key.window ||
               expected->key.target != key.target || expected->key.call != key.call ||
               expected->key.op != key.op || expected->key.count != key.count ||
               expected->key.datatype != key.datatype))
    return false;
  prediction_confirm(expected);
  return true;
}

/* See MPIDBG_IS_UNSURE. */
static inline void log_unsure(void) {
  log_append_slowly((struct mpidbg_action){.flags = MPIDBG_IS_UNSURE});
}

/* Names an operation that has a request by its buffer, which is known before the request is. */
static inline uint32_t log_ticket(uint64_t buffer) { return (uint32_t)buffer | 1U << 31; }

#endif
