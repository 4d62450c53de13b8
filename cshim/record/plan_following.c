#include "record/plan_following.h"

#include "stack/python.h"

enum { MOVES_FOR_LANDMARK = 512 };

static inline void shift(struct range *range, int64_t by) {
  *range = (struct range){range->low + by, range->high + by};
}

/* NULL if the line turns out to go round a few buffers, which do better with a plan each. */
static inline struct plan *move(struct plan *plan, uintptr_t address) {
  if (UNLIKELY(address == plan->landmark)) {
    plan_drop(plan);
    return NULL;
  }
  if (UNLIKELY(++plan->moves_made % MOVES_FOR_LANDMARK == 0))
    plan->landmark = address;
  if (plan->clearance_count) {
    shift(&plan->buffers[0].bounds, (int64_t)(address - plan->key[0]));
    plan->clearances[0].bounds = plan->buffers[0].bounds;
  }
  plan->key[0] = plan->buffers[0].address = address;
  plan->arguments.send.address = plan->arguments.recv.address = address;
  return plan;
}

static inline bool is_only(unsigned traits, unsigned trait) {
  return (traits & (CALL_SENDS | CALL_RECEIVES)) == trait;
}

/* Whether the checks would find nothing. */
static inline bool passes(const struct plan *plan, unsigned traits) {
  if (LIKELY(plan->has_classes) &&
      !(witness_holds_whole(&plan->classes[PLAN_COMM]) &&
        (is_only(traits, CALL_RECEIVES) || witness_holds_whole(&plan->classes[MPIDBG_ROLE_SEND])) &&
        (is_only(traits, CALL_SENDS) || witness_holds_whole(&plan->classes[MPIDBG_ROLE_RECV]))))
    return false;
  if (is_only(traits, CALL_SENDS) || is_only(traits, CALL_RECEIVES))
    return UNLIKELY(!plan->clearance_count) || LIKELY(clearance_holds(plan->clearances));
  for (unsigned i = 0; i < plan->clearance_count; i++)
    if (!clearance_holds(&plan->clearances[i]))
      return false;
  return true;
}

static inline void adopt(struct call *call, struct plan *plan, unsigned traits) {
  enum { SHARED = offsetof(struct mpidbg_arguments, send) };
  struct mpidbg_arguments *arguments = &call->record->arguments;
  call->plan = plan;
  call->comm = plan->comm;
  memcpy(arguments, &plan->arguments, SHARED);
  if (is_only(traits, CALL_RECEIVES))
    arguments->send.has = 0;
  else
    arguments->send = plan->arguments.send;
  if (is_only(traits, CALL_SENDS))
    arguments->recv.has = 0;
  else
    arguments->recv = plan->arguments.recv;
  if (traits & CALL_JOINS)
    call->share = plan->share;
}

bool plan_follow(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                 size_t words) {
  struct plan *plan = LIKELY(self.plans) ? plan_find(call, id, key, words, false) : NULL;
  if (!plan && self.plans && self.plans->has_moving &&
      (plan = plan_find(call, id, key, words, true)))
    plan = move(plan, key[0]);
  if (!plan || !witness_holds_whole(&plan->stack) || !passes(plan, traits)) {
    self.vetoes_plan = false;
    return false;
  }
  adopt(call, plan, traits);
  if (self.latest_plan)
    self.latest_plan->successor = plan;
  if (!python_present) /* whose lines only call_begin() tells apart */
    self.latest_plan = plan;
  return true;
}

bool plan_follow_next(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                      size_t words) {
  if (UNLIKELY(!self.latest_plan))
    return false;
  struct plan *plan = self.latest_plan->successor;
  bool must_move = plan->key[0] != key[0];
  if (UNLIKELY(plan->pc != call->pc || (must_move && !plan_has_room_for(plan, key[0])) ||
               !plan_has_key(plan, key, 1, words) || plan->sp != (uintptr_t)call ||
               plan->id != id || !witness_holds_whole(&plan->stack) ||
               trace_first_difference(plan->trace, (uintptr_t)call)))
    return false;
  state_lock();
  if (UNLIKELY(!plan->serial || (must_move && !move(plan, key[0])) || !passes(plan, traits))) {
    state_unlock();
    return false;
  }
  self.latest_plan = plan;
  call->trace = plan->trace;
  call_begin_at(call, id, traits, plan->site);
  adopt(call, plan, traits);
  return true;
}
