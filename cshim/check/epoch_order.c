/* One-sided calls that come outside their epoch, and epochs that overlap or are never closed. */
#include "calls.h"
#include "comms/members.h"
#include "mpi/events.h"
#include "record/epoch_state.h"
#include "record/observation.h"
#include "record/rma_lists.h"

#include <stdlib.h>

enum { NO_TARGET = -1 };

/* A window's `may_access` and `may_flush` remember the latest target that had its epoch, as its
 * rank plus one. So a loop of operations needs neither the lock nor a search. */
enum { EVERY_TARGET = -1 };

static inline bool remembers(const int *memory, int target) {
  int known = __atomic_load_n(memory, __ATOMIC_RELAXED);
  return known == EVERY_TARGET || (unsigned)known - 1 == (unsigned)target;
}

static void remember(uint32_t comm, int may_access, int may_flush) {
  __atomic_store_n(&comm_private(comm)->may_access, may_access, __ATOMIC_RELAXED);
  __atomic_store_n(&comm_private(comm)->may_flush, may_flush, __ATOMIC_RELAXED);
}

/* NULL if nothing can be said of it. */
static struct window *followed(uint32_t comm) {
  struct window *window = window_at(comm);
  if (window && window->is_followed)
    return window;
  if (window && comm_private(comm)->may_access != EVERY_TARGET)
    note_gap(MPIDBG_GAP_EPOCHS);
  remember(comm, EVERY_TARGET, EVERY_TARGET);
  return NULL;
}

/* MPI itself refuses any other but MPI_PROC_NULL, which needs no epoch. */
static bool is_member(uint32_t comm, int target) {
  return target >= 0 && target < comm_at(comm)->size;
}

static struct step lock_on(const struct window *window, int target) {
  uint32_t site = map_get(&window->locks, (uint32_t)target);
  return site ? (struct step){site - 1, CALL_Win_lock, true, target} : window->lock_all;
}

static struct step any_lock(const struct window *window) {
  for (uint32_t at = 0; window->locks.count && at <= window->locks.mask; at++)
    if (window->locks.entries[at].value)
      return lock_on(window, (int)window->locks.entries[at].key);
  return window->lock_all;
}

static struct step either(struct step one, struct step other) { return one.call ? one : other; }

/* What keeps a fence out. */
static struct step any_opening(const struct window *window) {
  return either(any_lock(window), either(window->start, window->post));
}

struct fault {
  enum mpidbg_epoch_fault kind;
  struct step other; /* the call that it clashes with, or that explains it */
};

static struct fault fault_if(struct step other, enum mpidbg_epoch_fault kind) {
  return (struct fault){other.call ? kind : MPIDBG_EPOCH_SOUND, other};
}

static uint32_t report(const struct call *call, uint32_t comm, struct fault fault) {
  struct mpidbg_observation seen =
      observation_of_call(MPIDBG_OBSERVED_BROKEN_EPOCH, call, MPIDBG_ROLE_SEND);
  seen.current = operation_of_step(fault.other, comm);
  seen.site = fault.other.call ? fault.other.site : seen.site;
  seen.details.broken_epoch =
      (struct mpidbg_broken_epoch){fault.kind, comm_private(comm)->first_rma != NULL};
  return observation_report(&seen);
}

/* After a missing lock, say, the flush and the unlock are no news. */
static void report_first(const struct call *call, struct window *window, struct fault fault) {
  if (!window->troubled_at)
    window->troubled_at = call->record->site + 1;
  if (window->troubled_at == call->record->site + 1)
    report(call, call->comm, fault);
}

static bool was_started(const struct window *window, uint32_t comm, int target) {
  int world_rank = comm_world_rank(comm, target);
  return world_rank < 0 || map_get(&window->started, world_rank) == window->starts;
}

static struct fault admit(const struct call *call, struct window *window, int target) {
  if (lock_on(window, target).call) {
    int known = window->lock_all.call ? EVERY_TARGET : target + 1;
    remember(call->comm, known, known);
  } else if (window->start.call) {
    if (!was_started(window, call->comm, target))
      return (struct fault){MPIDBG_EPOCH_OUTSIDE_GROUP, window->start};
    remember(call->comm, target + 1, 0);
  } else if (window->fence.call) {
    window->first_operation = either(window->first_operation, step_of(call, target));
    remember(call->comm, EVERY_TARGET, 0);
  } else if (window->locks.count) {
    return (struct fault){MPIDBG_EPOCH_NOT_LOCKED, any_lock(window)};
  } else {
    return (struct fault){window->access_end.call == CALL_Win_fence ? MPIDBG_EPOCH_FALSE_NOSUCCEED
                                                                    : MPIDBG_EPOCH_OUTSIDE,
                          window->access_end};
  }
  return (struct fault){0};
}

static __attribute__((noinline)) void examine_access(const struct call *call, int target) {
  state_lock();
  struct window *window = followed(call->comm);
  struct fault fault =
      window && is_member(call->comm, target) ? admit(call, window, target) : (struct fault){0};
  if (fault.kind)
    report_first(call, window, fault);
  state_unlock();
}

SUBSCRIBER(epoch_order, on_rma_access)(const struct call *call, const struct rma_access *access) {
  if (UNLIKELY(!remembers(&comm_private(call->comm)->may_access, access->target)) && call->comm)
    examine_access(call, access->target);
}

/* For a call that needs the lock of its target, or any lock if it has none. */
static struct fault unless_locked(const struct window *window, const struct window_sync *sync) {
  struct step any = any_lock(window);
  if (sync->is_for_all ? any.call || window->null_locks : lock_on(window, sync->target).call)
    return (struct fault){0};
  struct step instead = either(window->start, either(window->fence, window->access_end));
  return (struct fault){MPIDBG_EPOCH_NOT_LOCKED, either(any, instead)};
}

static struct fault fault_of_unlock(const struct window *window, const struct window_sync *sync) {
  bool is_locked =
      sync->is_for_all ? window->lock_all.call : map_get(&window->locks, (uint32_t)sync->target);
  if (is_locked)
    return (struct fault){0};
  return (struct fault){MPIDBG_EPOCH_UNOPENED, either(any_lock(window), window->access_end)};
}

/* No window may be locked while it is exposed, and a rank can see that of its own. */
static struct fault fault_of_lock(const struct window *window, const struct window_sync *sync,
                                  int own_rank) {
  struct step rival = sync->is_for_all ? any_lock(window) : lock_on(window, sync->target);
  rival = either(rival, either(window->start, window->first_operation));
  if (sync->is_for_all || sync->target == own_rank)
    rival = either(rival, window->post);
  return fault_if(rival, MPIDBG_EPOCH_NESTED);
}

static struct fault fault_of(const struct window *window, const struct window_sync *sync,
                             int own_rank) {
  switch (sync->kind) {
  case SYNC_FENCE:
    if (sync->assertion & MPI_MODE_NOPRECEDE && window->first_operation.call)
      return (struct fault){MPIDBG_EPOCH_FALSE_NOPRECEDE, window->first_operation};
    return fault_if(any_opening(window), MPIDBG_EPOCH_NESTED);
  case SYNC_POST:
    return fault_if(either(window->post, lock_on(window, own_rank)), MPIDBG_EPOCH_NESTED);
  case SYNC_START:
    return fault_if(either(any_lock(window), either(window->start, window->first_operation)),
                    MPIDBG_EPOCH_NESTED);
  case SYNC_COMPLETE:
    return (struct fault){window->start.call ? MPIDBG_EPOCH_SOUND : MPIDBG_EPOCH_UNOPENED,
                          window->access_end};
  case SYNC_WAIT:
    return (struct fault){window->post.call ? MPIDBG_EPOCH_SOUND : MPIDBG_EPOCH_UNOPENED,
                          window->exposure_end};
  case SYNC_LOCK:
    return fault_of_lock(window, sync, own_rank);
  case SYNC_UNLOCK:
    return fault_of_unlock(window, sync);
  case SYNC_FLUSH:
  case SYNC_FLUSH_LOCAL:
    return unless_locked(window, sync);
  case SYNC_FREE:
    return fault_if(either(any_opening(window), window->first_operation), MPIDBG_EPOCH_LEFT_OPEN);
  case SYNC_MEMORY: /* which MPI 4.1 allows at any time */
    break;
  }
  return (struct fault){0};
}

static inline bool is_flush(const struct window_sync *sync) {
  return sync->kind == SYNC_FLUSH || sync->kind == SYNC_FLUSH_LOCAL;
}

static inline bool has_target(const struct window_sync *sync) {
  return !sync->is_for_all &&
         (sync->kind == SYNC_LOCK || sync->kind == SYNC_UNLOCK || is_flush(sync));
}

static bool opens(const struct window_sync *sync) {
  return sync->kind == SYNC_FENCE || sync->kind == SYNC_POST || sync->kind == SYNC_START ||
         sync->kind == SYNC_LOCK;
}

static void note_if_idle(const struct call *call, struct window *window, int target) {
  if (comm_private(call->comm)->first_rma && !rma_list_first(call->comm, target)) {
    window->idle_flush = step_of(call, target);
    window->idle_flush_horizon = requests_posted();
  }
}

static __attribute__((noinline)) void examine_sync(const struct call *call,
                                                   const struct window_sync *sync) {
  state_lock();
  struct window *window = followed(call->comm);
  if (window && (!has_target(sync) || is_member(call->comm, sync->target))) {
    struct fault fault = fault_of(window, sync, comm_at(call->comm)->rank);
    if (fault.kind)
      report_first(call, window, fault);
    else if (opens(sync))
      window->troubled_at = 0;
    if (has_target(sync) && !opens(sync))
      note_if_idle(call, window, sync->target);
  }
  state_unlock();
}

/* Whether it flushes a locked target, and leaves no doubt that it means the right one. */
static inline bool is_plain_flush(const struct comm_private *own, const struct window_sync *sync) {
  if (sync->is_for_all)
    return __atomic_load_n(&own->may_flush, __ATOMIC_RELAXED);
  const struct request_private *waiting = __atomic_load_n(&own->first_rma, __ATOMIC_RELAXED);
  return remembers(&own->may_flush, sync->target) && (!waiting || waiting->target == sync->target);
}

SUBSCRIBER(epoch_order, on_window_synchronising)
(const struct call *call, const struct window_sync *sync) {
  if (sync->kind != SYNC_MEMORY &&
      !(is_flush(sync) && LIKELY(is_plain_flush(comm_private(call->comm), sync))) && call->comm &&
      level >= MPIDBG_LEVEL_CHECK)
    examine_sync(call, sync);
}

static void start(struct window *window, const int *world_ranks, int size) {
  window->starts++;
  for (int i = 0; i < size; i++)
    window->is_followed &= world_ranks && map_put(&window->started, world_ranks[i], window->starts);
}

static void lock(struct window *window, struct step step) {
  if (step.has_target)
    window->is_followed &= map_put(&window->locks, (uint32_t)step.target, step.site + 1);
  else
    window->lock_all = step;
}

static void unlock(struct window *window, struct step step) {
  if (step.has_target)
    map_remove(&window->locks, (uint32_t)step.target, map_get(&window->locks, step.target));
  else
    window->lock_all.call = 0;
  window->access_end = step;
}

static void advance(struct window *window, const struct window_sync *sync, struct step step) {
  if (sync->kind == SYNC_FENCE || sync->kind == SYNC_START || sync->kind == SYNC_LOCK)
    window->fence.call = window->first_operation.call = 0;
  if (sync->kind == SYNC_FENCE && sync->assertion & MPI_MODE_NOSUCCEED) {
    window->access_end = step;
  } else if (sync->kind == SYNC_FENCE) {
    window->fence = step;
  } else if (sync->kind == SYNC_POST) {
    window->post = step;
  } else if (sync->kind == SYNC_WAIT) {
    window->post.call = 0;
    window->exposure_end = step;
  } else if (sync->kind == SYNC_START) {
    window->start = step;
  } else if (sync->kind == SYNC_COMPLETE) {
    window->start.call = 0;
    window->access_end = step;
  } else if (sync->kind == SYNC_LOCK) {
    lock(window, step);
  } else if (sync->kind == SYNC_UNLOCK) {
    unlock(window, step);
  }
}

static __attribute__((noinline)) void follow(const struct call *call,
                                             const struct window_sync *sync) {
  int size = 0;
  if (sync->kind == SYNC_START)
    mpi.Group_size(sync->group, &size);
  int *world_ranks = size ? members_in_world(sync->group, size) : NULL;
  state_lock();
  struct window *window = followed(call->comm);
  if (window && has_target(sync) && !is_member(call->comm, sync->target)) {
    window->null_locks += sync->kind == SYNC_LOCK ? 1 : -(window->null_locks > 0);
  } else if (window) {
    if (sync->kind == SYNC_START)
      start(window, world_ranks, size);
    advance(window, sync, step_of(call, has_target(sync) ? sync->target : NO_TARGET));
    int known = sync->is_for_all ? EVERY_TARGET : sync->target + 1;
    known = sync->kind == SYNC_LOCK && window->is_followed ? known : 0;
    remember(call->comm, known, known);
  }
  state_unlock();
  free(world_ranks);
}

SUBSCRIBER(epoch_order, on_window_synchronised)
(const struct call *call, const struct window_sync *sync) {
  if (!is_flush(sync) && sync->kind != SYNC_MEMORY && call->comm && level >= MPIDBG_LEVEL_CHECK)
    follow(call, sync);
}

/* From a callback. The window is usually about to be freed, so only a later call notes the gap. */
SUBSCRIBER(epoch_order, on_window_synchronised_unseen)(uint32_t comm) {
  struct window *window = window_at(comm);
  if (window && window->is_followed) {
    window->is_followed = false;
    remember(comm, 0, 0);
  }
  if (window && window->left_open) {
    observation_withdraw(window->left_open);
    window->left_open = 0;
  }
}

SUBSCRIBER(epoch_order, on_finalize_begun)(const struct call *call) {
  for (uint32_t comm = 1; comm < comm_pool.table->used; comm++) {
    struct window *window = window_at(comm);
    if (!window || !window->is_followed || window->troubled_at)
      continue;
    struct fault fault = fault_of(window, &(struct window_sync){.kind = SYNC_FREE}, NO_TARGET);
    if (fault.kind)
      window->left_open = report(call, comm, fault);
  }
}
