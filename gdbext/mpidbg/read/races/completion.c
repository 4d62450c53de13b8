#include "completion.h"

/* What has a result is complete once that is there. A ticket's kind is the ticket. */
enum { WITHOUT_RESULT, WITH_RESULT };

static const struct completion *earliest(const struct completion *completion) {
  const struct completion *first = completion;
  while ((completion = completion->parent))
    if (completion->tick < first->tick)
      first = completion;
  return first;
}

uint64_t access_completed_at(const struct access *access) {
  return access->completion ? earliest(access->completion)->tick : access->moment.tick;
}

uint64_t access_released_at(const struct access *access) {
  return access->completion && earliest(access->completion)->is_by_fence
             ? NEVER
             : access_completed_at(access);
}

void completion_drop(struct judge *judge, struct completion *completion) {
  while (completion && !--completion->references) {
    struct completion *parent = completion->parent;
    slab_give(&judge->completions, completion);
    completion = parent;
  }
}

static struct completion *create(struct judge *judge, struct completion *parent) {
  struct completion *completion = needed(judge, slab_take(&judge->completions));
  *completion = (struct completion){1, false, NEVER, parent};
  if (parent)
    parent->references++;
  return completion;
}

static struct key key_of(const struct rank *rank, uint64_t object, int32_t peer, uint32_t kind) {
  return (struct key){{rank->now.rank, object, peer, kind}};
}

static struct completion *open_one(struct judge *judge, struct rank *rank,
                                   const struct mpidbg_action *access, int32_t peer,
                                   uint32_t kind) {
  struct pending *pending =
      needed(judge, table_add(&judge->pending, key_of(rank, access->object, peer, kind)));
  if (pending->completion && earliest(pending->completion)->tick == NEVER)
    return pending->completion;
  completion_drop(judge, pending->completion);
  struct completion *parent = NULL;
  if (kind > WITH_RESULT)
    parent = open_one(judge, rank, access, peer, WITH_RESULT);
  else if (peer != MPIDBG_EVERY_RANK)
    parent = open_one(judge, rank, access, MPIDBG_EVERY_RANK, kind);
  else if (!(parent = rank->until_break))
    parent = rank->until_break = create(judge, NULL);
  return pending->completion = create(judge, parent);
}

struct completion *completion_for(struct judge *judge, struct rank *rank,
                                  const struct mpidbg_action *access) {
  if (access->flags & MPIDBG_IS_INSTANT)
    return NULL;
  uint32_t kind = access->flags & MPIDBG_IS_FETCH ? WITH_RESULT : WITHOUT_RESULT;
  struct completion *completion =
      open_one(judge, rank, access, access->peer, access->ticket ? access->ticket : kind);
  completion->references++;
  return completion;
}

static bool close_one(struct judge *judge, const struct rank *rank,
                      const struct mpidbg_action *action, uint32_t kind) {
  struct pending *pending =
      table_find(&judge->pending, key_of(rank, action->object, action->peer, kind));
  if (!pending || earliest(pending->completion)->tick != NEVER)
    return false;
  pending->completion->tick = rank->now.tick;
  pending->completion->is_by_fence = action->flags & MPIDBG_IS_FENCE;
  return true;
}

bool completions_apply(struct judge *judge, struct rank *rank, const struct mpidbg_action *action) {
  if (action->kind == MPIDBG_ACTION_FINISH)
    return close_one(judge, rank, action, action->ticket);
  if (action->kind == MPIDBG_ACTION_COMPLETE) {
    bool had_results = close_one(judge, rank, action, WITH_RESULT);
    return (!(action->flags & MPIDBG_IS_FETCH) && close_one(judge, rank, action, WITHOUT_RESULT)) ||
           had_results;
  }
  struct completion *all = rank->until_break;
  if (all)
    all->tick = rank->now.tick;
  completion_drop(judge, all);
  rank->until_break = NULL;
  return all;
}

void completions_sweep(struct judge *judge) {
  for (struct pending *one = NULL; (one = table_next(&judge->pending, one));)
    if (earliest(one->completion)->tick != NEVER || one->completion->references == 1) {
      completion_drop(judge, one->completion);
      table_remove(&judge->pending, one);
    }
}
