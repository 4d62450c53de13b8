#include "accesses.h"

#include "base/memory.h"
#include "completion.h"
#include "contents.h"
#include "offences.h"
#include "suspects.h"
#include "types/footprint.h"

enum { MOST_BLOCKS = 1 << 26, MOST_NEIGHBOURS = 4096, FEWEST_FOR_SWEEP = 4096 };

bool access_in_bytes(struct mpidbg_action *access, int64_t unit) {
  int64_t start = 0;
  if (__builtin_mul_overflow(access->position, unit, &start) ||
      __builtin_add_overflow(start, access->offset, &access->offset))
    return false;
  access->position = 0;
  access->stride = access->count == 1 ? 0 : access->stride;
  return access->offset >= 0 && access->offset < LAST_BYTE && access->length > 0 &&
         access->length < LAST_BYTE && access->count > 0 && access->count <= MOST_BLOCKS &&
         (access->count == 1 ||
          (access->stride > access->length && access->stride < LAST_BYTE / access->count)) &&
         access_end(access) <= LAST_BYTE;
}

static int64_t base_of(const struct mpidbg_action *access) {
  return index_base(access->object, access->peer);
}

static struct footprint footprint_of(const struct access *access) {
  const struct mpidbg_action *action = &access->action;
  return (struct footprint){
      access->span.low, access->span.high,
      .single = {access->span.low, action->length, action->stride, action->count, 0}};
}

/* The one that holds this byte. */
static int64_t block_start(const struct mpidbg_action *access, int64_t byte) {
  return access->stride ? byte - (byte - access->offset) % access->stride : access->offset;
}

static bool are_accumulates(const struct mpidbg_action *a, const struct mpidbg_action *b) {
  return a->access == MPIDBG_ACCESS_ACCUMULATE && b->access == MPIDBG_ACCESS_ACCUMULATE;
}

/* MPI keeps those of one origin in order. A swap has no operation, and goes with any. */
static bool have_like_operations(const struct access *x, const struct access *y) {
  const struct mpidbg_action *a = &x->action, *b = &y->action;
  return x->moment.rank == y->moment.rank || a->op == b->op || !writes(a) || !writes(b) ||
         a->op == MPIDBG_OP_NONE || b->op == MPIDBG_OP_NONE;
}

/* Given that they share this byte, and that one writes it. */
static bool are_compatible(const struct access *x, const struct access *y, int64_t byte) {
  const struct mpidbg_action *a = &x->action, *b = &y->action;
  int64_t shift = block_start(a, byte) - block_start(b, byte);
  if (are_accumulates(a, b))
    return have_like_operations(x, y) &&
           (!a->content || !b->content ||
            (a->content == b->content && a->element_bytes && shift % a->element_bytes == 0));
  /* A compiler may load a whole vector for the sake of the part that nobody writes. */
  return (a->flags & MPIDBG_IS_VECTOR && (shift < 0 || shift + a->length > b->length)) ||
         (b->flags & MPIDBG_IS_VECTOR && (shift > 0 || b->length - shift > a->length));
}

/* `later` is being made now. */
static bool are_ordered(const struct access *earlier, const struct access *later) {
  const struct mpidbg_action *a = &earlier->action, *b = &later->action;
  int32_t origin = earlier->moment.rank;
  if (a->epoch != b->epoch || access_completed_at(earlier) <= moment_knows(&later->moment, origin))
    return true;
  if (origin != later->moment.rank)
    return a->flags & b->flags & MPIDBG_IS_LOCKED && (a->flags | b->flags) & MPIDBG_IS_EXCLUSIVE;
  /* What threads do to each other is not MPI's business. */
  return (a->flags | b->flags) & IS_SUMMARY ||
         (is_own_memory(a) &&
          (b->access == MPIDBG_ACCESS_LOAD || b->access == MPIDBG_ACCESS_STORE));
}

/* Then whatever could race with the earlier one from now on races with the later one too. */
static bool is_superseded(const struct access *earlier, const struct access *later) {
  const struct mpidbg_action *a = &earlier->action, *b = &later->action;
  return earlier->moment.rank == later->moment.rank && a->site == b->site &&
         a->offset == b->offset && a->length == b->length && a->stride == b->stride &&
         a->count == b->count && a->access == b->access && a->flags == b->flags && a->op == b->op &&
         (a->content == b->content || a->access == MPIDBG_ACCESS_DATA) &&
         (earlier->completion == later->completion || access_completed_at(earlier) != NEVER);
}

static void compare(struct judge *judge, const struct access *earlier, const struct access *later) {
  const struct mpidbg_action *a = &earlier->action, *b = &later->action;
  if (a->count > 1 && b->count > 1 && footprint_steps > judge->comparing_ends) {
    judge->unjudged++;
    return;
  }
  struct footprint one = footprint_of(earlier), other = footprint_of(later);
  int64_t found = footprint_overlap(&one, &other, INT32_MAX), byte = found - base_of(a);
  if (found <= 0 || are_compatible(earlier, later, byte) || !suspects_want(judge, earlier, later))
    return;
  enum likeness likeness =
      a->access == MPIDBG_ACCESS_DATA ? contents_compare(judge, earlier, later) : CONTENTS_DIFFER;
  struct access marked = *earlier;
  if (likeness == CONTENTS_UNKNOWN)
    marked.action = as_offence(marked.action, MPIDBG_OFFENCE_UNCOMPARED);
  if (likeness != CONTENTS_ALIKE)
    suspects_add(judge, &marked, later, byte,
                 MIN(block_start(a, byte) + a->length, block_start(b, byte) + b->length));
}

struct search {
  struct judge *judge;
  const struct access *later;
  struct access *superseded;
  unsigned neighbours;
};

static bool visit(uint32_t number, void *context) {
  struct search *search = context;
  struct access *earlier = slab_at(&search->judge->accesses, number);
  const struct mpidbg_action *a = &earlier->action, *b = &search->later->action;
  if (a->object != b->object || a->peer != b->peer)
    return false;
  if (is_superseded(earlier, search->later))
    search->superseded = earlier;
  if ((writes(a) || writes(b)) && !are_ordered(earlier, search->later))
    compare(search->judge, earlier, search->later);
  return ++search->neighbours > MOST_NEIGHBOURS;
}

static void let_go(struct judge *judge, const struct access *access) {
  clock_drop(judge, access->moment.clock);
  completion_drop(judge, access->completion);
  contents_drop(judge, access->excerpt);
}

/* By rank, the latest of its ticks that all the others have heard of. */
static const uint64_t *common_knowledge(struct judge *judge) {
  if (!scratch_reserve(&judge->work, judge->size * sizeof(uint64_t)))
    needed(judge, NULL);
  uint64_t *ticks = judge->work.data;
  for (int32_t about = 0; about < judge->size; about++)
    ticks[about] = judge->ranks[about].now.tick;
  for (const struct rank *rank = judge->ranks; rank < judge->ranks + judge->size; rank++)
    for (int32_t about = 0; rank->is_logging && about < judge->size; about++)
      ticks[about] = MIN(ticks[about], moment_knows(&rank->now, about));
  return ticks;
}

static bool is_crowded(const struct slab *slab) { return slab->count > slab->capacity / 4 * 3; }

static bool is_short_of_room(const struct judge *judge) {
  return is_crowded(&judge->accesses) || is_crowded(&judge->clocks) ||
         is_crowded(&judge->pending.rows) || is_crowded(&judge->parts);
}

/* Drops those that are past racing, and as many of the oldest besides. */
static void sweep(struct judge *judge, uint32_t unwanted) {
  const uint64_t *known = common_knowledge(judge);
  uint32_t *numbers = judge->kept.data, count = judge->accesses.count;
  for (uint32_t i = 0, left = 0; i < count; i++) {
    struct access *access = slab_at(&judge->accesses, numbers[i]);
    const struct place *place =
        table_find(&judge->places, place_key(access->action.object, access->action.peer));
    bool is_past = !place || place->epoch != access->action.epoch ||
                   access_completed_at(access) <= known[access->moment.rank];
    if (!is_past && i >= unwanted) {
      numbers[left++] = numbers[i];
      continue;
    }
    judge->unjudged += !is_past;
    range_index_remove(&judge->index, numbers[i]);
    let_go(judge, access);
    slab_give(&judge->accesses, access);
  }
  completions_sweep(judge);
}

static void make_room(struct judge *judge) {
  if (judge->accesses.count < judge->sweep_at && !is_crowded(&judge->parts))
    return;
  sweep(judge, 0);
  if (is_short_of_room(judge))
    sweep(judge, judge->accesses.count / 2);
  uint32_t count = judge->accesses.count;
  uint32_t room = MIN(judge->accesses.capacity - count, judge->clocks.capacity / 4) - 1;
  judge->sweep_at = count + MIN(MAX(count, FEWEST_FOR_SWEEP), room);
}

void accesses_add(struct judge *judge, struct rank *rank, const struct mpidbg_action *action) {
  make_room(judge);
  int64_t base = base_of(action), steps = 0;
  struct access fresh = {{.low = base + action->offset, .high = base + access_end(action)},
                         *action,
                         moment_hold(rank->now),
                         completion_for(judge, rank, action),
                         contents_take(judge, rank, action)};
  struct search search = {.judge = judge, .later = &fresh};
  if (range_index_search(&judge->index, fresh.span.low, fresh.span.high, visit, &search, &steps))
    judge->unjudged++;
  if (search.superseded) {
    let_go(judge, search.superseded);
    fresh.span = search.superseded->span;
    *search.superseded = fresh;
    return;
  }
  struct access *kept = needed(judge, slab_take(&judge->accesses));
  uint32_t number = slab_number(&judge->accesses, kept);
  *kept = fresh;
  ((uint32_t *)judge->kept.data)[judge->accesses.count - 1] = number;
  range_index_add(&judge->index, number, fresh.span.low, fresh.span.high, number);
}
