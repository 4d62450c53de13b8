#include "assertions.h"

#include "accesses.h"
#include "completion.h"
#include "offences.h"
#include "suspects.h"

enum { MOST_CLAIMS = 1 << 16 };

/* The replay keeps ranks in step at fences and between posts and starts. So it is enough to know
 * the latest of each, with its ordinal as a safeguard. */
struct claim {
  struct row row;
  struct side side;
  struct moment moment; /* with a clock only if it asserts MPI_MODE_NOCHECK */
};

bool assertions_init(struct judge *judge) {
  return slab_init(&judge->claims.rows, sizeof(struct claim),
                   MIN(MOST_CLAIMS, judge->clocks.capacity / 8));
}

static void forget_claims(struct judge *judge) {
  for (struct claim *one = NULL;
       judge->claims.rows.count && (one = table_next(&judge->claims, one));) {
    clock_drop(judge, one->moment.clock);
    table_remove(&judge->claims, one);
  }
}

static struct key key_of(uint64_t window, unsigned kind, int32_t rank, int32_t peer) {
  return (struct key){{window, kind, rank, peer}};
}

static const struct claim *latest(const struct judge *judge, uint64_t window, unsigned kind,
                                  int32_t rank, int32_t peer) {
  return table_find(&judge->claims, key_of(window, kind, rank, peer));
}

/* `owner` is the rank, or MPIDBG_EVERY_RANK for the latest of any. */
static const struct claim *keep(struct judge *judge, const struct rank *rank,
                                const struct mpidbg_action *action, int32_t owner) {
  if (judge->claims.rows.count + 1 >= judge->claims.rows.capacity)
    forget_claims(judge);
  struct claim *claim = needed(
      judge, table_add(&judge->claims, key_of(action->object, action->kind, owner, action->peer)));
  clock_drop(judge, claim->moment.clock);
  claim->side = (struct side){rank->now.rank, *action};
  claim->moment = rank->now;
  claim->moment.clock = action->content & MPIDBG_MODE_NOCHECK ? moment_hold(rank->now).clock : NULL;
  return claim;
}

static void agree_on(struct judge *judge, enum mpidbg_mode mode, enum mpidbg_offence offence,
                     struct side one, struct side other) {
  if (one.action.content & ~other.action.content & mode)
    offence_add(judge, offence, one, other);
  else if (other.action.content & ~one.action.content & mode)
    offence_add(judge, offence, other, one);
}

static int32_t parity_of(const struct mpidbg_action *fence) { return fence->position & 1; }

static void fence(struct judge *judge, const struct rank *rank,
                  const struct mpidbg_action *action) {
  const struct claim *first =
      latest(judge, action->object, action->kind, MPIDBG_EVERY_RANK, MPIDBG_EVERY_RANK);
  struct side own = {rank->now.rank, *action};
  if (first && first->side.action.position == action->position) {
    agree_on(judge, MPIDBG_MODE_NOPRECEDE, MPIDBG_OFFENCE_LONE_NOPRECEDE, own, first->side);
    agree_on(judge, MPIDBG_MODE_NOSUCCEED, MPIDBG_OFFENCE_LONE_NOSUCCEED, own, first->side);
  } else {
    keep(judge, rank, action, MPIDBG_EVERY_RANK);
  }
  keep(judge, rank, action, rank->now.rank);
  /* The rank may get to its next fence before the operations of this epoch are replayed. */
  own.action.peer = parity_of(action);
  if (action->content & MPIDBG_MODE_NOPUT)
    keep(judge, rank, &own.action, rank->now.rank);
}

static struct access instant_of(const struct claim *claim, int32_t target) {
  struct access access = {.action = as_offence(claim->side.action, MPIDBG_OFFENCE_EARLY_START),
                          .moment = claim->moment};
  access.action.peer = target;
  return access;
}

/* Both assert MPI_MODE_NOCHECK, so the program itself has to put the post first. */
static void check_order(struct judge *judge, const struct claim *post, const struct claim *start) {
  int32_t target = post->side.rank, origin = start->side.rank;
  struct access posted = instant_of(post, target), started = instant_of(start, target);
  if (moment_knows(&start->moment, target) >= post->moment.tick)
    return;
  if (moment_knows(&post->moment, origin) >= start->moment.tick)
    offence_add(judge, MPIDBG_OFFENCE_EARLY_START, start->side, post->side);
  else if (table_find(&judge->places, place_key(posted.action.object, target)) &&
           suspects_want(judge, &started, &posted))
    suspects_add(judge, &started, &posted, 0, 0);
}

static void pair_up(struct judge *judge, const struct rank *rank,
                    const struct mpidbg_action *action) {
  bool posts = action->kind == MPIDBG_ACTION_POST;
  const struct claim *own = keep(judge, rank, action, rank->now.rank);
  const struct claim *other =
      latest(judge, action->object, posts ? MPIDBG_ACTION_START : MPIDBG_ACTION_POST, action->peer,
             rank->now.rank);
  if (!other || other->side.action.position != action->position)
    return;
  agree_on(judge, MPIDBG_MODE_NOCHECK, MPIDBG_OFFENCE_LONE_NOCHECK, own->side, other->side);
  if (own->moment.clock && other->moment.clock)
    check_order(judge, posts ? own : other, posts ? other : own);
}

/* The call by which the target of an access without a lock has exposed its window to it, or NULL.
 */
static const struct claim *exposure_to(const struct judge *judge, int32_t origin,
                                       const struct mpidbg_action *access) {
  uint64_t window = access->object;
  const struct claim *fenced =
      latest(judge, window, MPIDBG_ACTION_FENCE, origin, MPIDBG_EVERY_RANK);
  const struct claim *started = latest(judge, window, MPIDBG_ACTION_START, origin, access->peer);
  const struct claim *own =
      started && (!fenced || started->moment.tick > fenced->moment.tick) ? started : fenced;
  if (!own)
    return NULL;
  const struct claim *other =
      own == started
          ? latest(judge, window, MPIDBG_ACTION_POST, access->peer, origin)
          : latest(judge, window, MPIDBG_ACTION_FENCE, access->peer, parity_of(&own->side.action));
  return other && own->side.action.epoch == access->epoch &&
                 own->side.action.position == other->side.action.position
             ? other
             : NULL;
}

static void check_noput(struct judge *judge, int32_t origin, const struct mpidbg_action *access) {
  if (!writes(access) || is_own_memory(access) || access->flags & MPIDBG_IS_LOCKED)
    return;
  const struct claim *exposure = exposure_to(judge, origin, access);
  if (exposure && exposure->side.action.content & MPIDBG_MODE_NOPUT)
    offence_add(judge, MPIDBG_OFFENCE_FALSE_NOPUT, exposure->side, (struct side){origin, *access});
}

/* A lock is held as an access to one byte of a shadow of its window, which is a write if the lock
 * is exclusive. Locks that MPI checks order each other, so only one that it does not can race. */

static uint64_t shadow_of(uint64_t window) { return ~window; }

static void hold(struct judge *judge, struct rank *rank, struct mpidbg_action lock,
                 int32_t target) {
  if (!table_find(&judge->places, place_key(lock.object, target)))
    return;
  lock = as_offence(lock, MPIDBG_OFFENCE_CONTESTED_LOCK);
  lock.object = shadow_of(lock.object);
  lock.peer = target;
  lock.access = lock.flags & MPIDBG_IS_EXCLUSIVE ? MPIDBG_ACCESS_PUT : MPIDBG_ACCESS_GET;
  lock.flags = lock.flags & MPIDBG_IS_UNCHECKED ? 0 : lock.flags;
  lock.length = lock.count = 1;
  lock.offset = lock.stride = lock.position = lock.epoch = lock.ticket = 0;
  needed(judge, table_add(&judge->places, place_key(lock.object, target)));
  accesses_add(judge, rank, &lock);
}

static void follow_lock(struct judge *judge, struct rank *rank, struct mpidbg_action action) {
  if (action.kind == MPIDBG_ACTION_COMPLETE) {
    action.object = shadow_of(action.object);
    completions_apply(judge, rank, &action);
    return;
  }
  bool is_for_all = action.peer == MPIDBG_EVERY_RANK;
  for (int32_t target = 0; is_for_all && target < judge->size; target++)
    hold(judge, rank, action, target);
  if (!is_for_all)
    hold(judge, rank, action, action.peer);
  rank->now.tick++; /* the lock itself is no excuse */
}

static void close_shadow(struct judge *judge, uint64_t window, int32_t rank) {
  struct place *shadow = table_find(&judge->places, place_key(shadow_of(window), rank));
  if (shadow)
    table_remove(&judge->places, shadow);
}

void assertions_read(struct judge *judge, const struct mpidbg_action *action) {
  if (action->kind == MPIDBG_ACTION_LOCK)
    judge->lock_flags |= action->flags;
}

void assertions_replay(struct judge *judge, struct rank *rank, const struct mpidbg_action *action) {
  enum { CONTESTABLE = MPIDBG_IS_UNCHECKED | MPIDBG_IS_EXCLUSIVE };
  switch (action->kind) {
  case MPIDBG_ACTION_FENCE:
    fence(judge, rank, action);
    judge->has_noput |= action->content & MPIDBG_MODE_NOPUT;
    break;
  case MPIDBG_ACTION_POST:
  case MPIDBG_ACTION_START:
    if (action->peer >= 0 && action->peer < judge->size)
      pair_up(judge, rank, action);
    judge->has_noput |= action->content & MPIDBG_MODE_NOPUT;
    break;
  case MPIDBG_ACTION_ACCESS:
    if (judge->has_noput)
      check_noput(judge, rank->now.rank, action);
    break;
  case MPIDBG_ACTION_LOCK:
  case MPIDBG_ACTION_COMPLETE:
    if (action->flags & MPIDBG_IS_LOCKED && (judge->lock_flags & CONTESTABLE) == CONTESTABLE)
      follow_lock(judge, rank, *action);
    break;
  case MPIDBG_ACTION_CLOSE:
    close_shadow(judge, action->object, rank->now.rank);
    break;
  case MPIDBG_ACTION_BREAK:
    forget_claims(judge);
    break;
  default:
    break;
  }
}
