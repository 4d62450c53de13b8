#include "bounds.h"

#include "accesses.h"
#include "offences.h"

enum { MOST_ATTACHMENTS = 1 << 18, ROUNDS_OF_GRACE = 8 };

/* All that were ever attached at one address. An origin may have learnt that address in a way that
 * no log shows, so they count from when they are read, and until the origin knows of their end. */
struct attachment {
  struct row row;
  struct span span;
  int64_t bytes;     /* of the largest */
  int64_t remaining; /* that the replay has not yet seen detached */
  struct mpidbg_action end;
  uint64_t end_tick;
  uint32_t end_round;
};

bool bounds_init(struct judge *judge) {
  return slab_init(&judge->attachments.rows, sizeof(struct attachment), MOST_ATTACHMENTS) &&
         range_index_init(&judge->attached,
                          judge->attachments.rows.items + offsetof(struct attachment, span),
                          sizeof(struct attachment));
}

static struct place *place_of(const struct judge *judge, uint64_t window, int32_t owner) {
  return table_find(&judge->places, place_key(window, owner));
}

static struct key key_of(const struct mpidbg_action *action, int32_t owner) {
  return (struct key){{action->object, owner, action->offset}};
}

static void purge(struct judge *judge) {
  for (struct attachment *one = NULL; (one = table_next(&judge->attachments, one));) {
    bool is_over = !one->remaining && one->end_round + ROUNDS_OF_GRACE < judge->round;
    if (is_over || !place_of(judge, one->row.key.words[0], (int32_t)one->row.key.words[1])) {
      range_index_remove(&judge->attached, one->row.number);
      table_remove(&judge->attachments, one);
    }
  }
  judge->purged_round = judge->round;
}

static bool attach(struct judge *judge, int32_t owner, const struct mpidbg_action *action) {
  if (judge->attachments.rows.count > MOST_ATTACHMENTS / 2 && judge->purged_round != judge->round)
    purge(judge);
  struct attachment *one = table_add(&judge->attachments, key_of(action, owner));
  if (!one || action->offset < 0 ||
      action->offset > LAST_BYTE - MIN(action->length, LAST_BYTE) - 1) {
    if (one && !one->bytes)
      table_remove(&judge->attachments, one);
    return false;
  }
  one->remaining++;
  int64_t bytes = MIN(MAX(action->length, 1), LAST_BYTE);
  if (bytes > one->bytes) {
    int64_t low = index_base(action->object, owner) + action->offset;
    if (one->bytes)
      range_index_remove(&judge->attached, one->row.number);
    one->bytes = bytes;
    range_index_add(&judge->attached, one->row.number, low, low + bytes, one->row.number);
  }
  return true;
}

void bounds_read(struct judge *judge, struct rank *rank, const struct mpidbg_action *action) {
  rank->breaks += action->kind == MPIDBG_ACTION_BREAK && !action->call;
  struct place *place =
      action->kind == MPIDBG_ACTION_ATTACH ? place_of(judge, action->object, rank->now.rank) : NULL;
  if (place && action->length < 0)
    place->whole_since = rank->breaks + 1;
  else if (place && !attach(judge, rank->now.rank, action))
    place->whole_since = 0;
}

struct search {
  const struct judge *judge;
  const struct rank *origin;
  const struct mpidbg_action *access;
  const struct attachment *ended;
};

static bool is_attached(uint32_t number, void *context) {
  struct search *search = context;
  const struct attachment *one = slab_at(&search->judge->attachments.rows, number);
  int32_t owner = search->access->peer;
  if (one->row.key.words[0] != search->access->object || one->row.key.words[1] != (uint64_t)owner)
    return false;
  search->ended = one;
  return one->remaining || moment_knows(&search->origin->now, owner) < one->end_tick;
}

static struct side owner_of(const struct mpidbg_action *access, const struct place *place) {
  return (struct side){
      access->peer,
      {.site = place->site, .call = place->call, .length = place->unit, .count = place->bytes}};
}

/* A loop or a datatype may reach into several pieces, so only its two ends are sure to lie in one.
 */
static void check_attached(struct judge *judge, const struct rank *rank,
                           struct mpidbg_action access, const struct place *place) {
  if (place->whole_since != judge->ranks[access.peer].breaks + 1) {
    judge->unjudged++;
    return;
  }
  bool may_exist = access_in_bytes(&access, 1);
  int64_t ends[] = {access.offset, may_exist ? access_end(&access) - 1 : 0}, steps = 0;
  for (size_t i = 0; i < COUNT_OF(ends); i++) {
    struct search search = {judge, rank, &access, NULL};
    int64_t byte = may_exist ? index_base(access.object, access.peer) + ends[i] : 0;
    if (may_exist &&
        range_index_search(&judge->attached, byte, byte + 1, is_attached, &search, &steps))
      continue;
    struct side own = {rank->now.rank, access};
    if (search.ended)
      offence_add(judge, MPIDBG_OFFENCE_DETACHED, own,
                  (struct side){access.peer, search.ended->end});
    else
      offence_add(judge, MPIDBG_OFFENCE_UNATTACHED, own, owner_of(&access, place));
    return;
  }
}

/* A displacement may be any number. */
static bool is_inside(const struct mpidbg_action *access, const struct place *place) {
  __int128 low = (__int128)access->position * place->unit + access->offset;
  __int128 span = access->count > 1 ? (__int128)(access->count - 1) * access->stride : 0;
  return low >= 0 && low + span + access->length <= place->bytes;
}

static bool is_operation(const struct mpidbg_action *action) {
  return action->kind == MPIDBG_ACTION_ACCESS && action->access <= MPIDBG_ACCESS_ACCUMULATE;
}

void bounds_replay(struct judge *judge, const struct rank *rank,
                   const struct mpidbg_action *action) {
  if (action->kind == MPIDBG_ACTION_DETACH) {
    struct attachment *one = table_find(&judge->attachments, key_of(action, rank->now.rank));
    if (one && one->remaining) {
      one->remaining--;
      one->end = *action;
      one->end_tick = rank->now.tick;
      one->end_round = judge->round;
    }
  }
  const struct place *place =
      is_operation(action) ? place_of(judge, action->object, action->peer) : NULL;
  if (!place || !place->unit || action->length <= 0 || action->count <= 0)
    return;
  if (place->bytes < 0)
    check_attached(judge, rank, *action, place);
  else if (!is_inside(action, place))
    offence_add(judge, MPIDBG_OFFENCE_OUTSIDE, (struct side){rank->now.rank, *action},
                owner_of(action, place));
}

bool bounds_may_change(const struct judge *judge, const struct mpidbg_action *access) {
  if (!is_operation(access))
    return false;
  const struct place *place = place_of(judge, access->object, access->peer);
  return !place || !place->unit || place->bytes < 0;
}
