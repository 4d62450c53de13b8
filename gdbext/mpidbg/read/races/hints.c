#include "hints.h"

#include "base/memory.h"
#include "completion.h"

enum { MOST_STEPS = 1 << 20 };

static struct hint *hint_at(const struct judge *judge, int32_t rank, uint64_t number) {
  return slab_at(&judge->hints, rank * judge->hints_for_rank + number % judge->hints_for_rank);
}

static struct hint hint_of(struct moment moment, enum hint_kind kind,
                           const struct mpidbg_action *action) {
  struct hint hint = {.moment = moment, .first = moment.tick, .kind = kind};
  if (action) {
    hint.object = action->object;
    hint.peer = action->peer;
    hint.site = action->site;
    hint.flags = action->flags & (MPIDBG_IS_SMALL | MPIDBG_IS_EXCLUSIVE);
  }
  if (action && action->kind == MPIDBG_ACTION_ACCESS) {
    hint.low = action->offset;
    hint.high = access_end(action);
  }
  return hint;
}

static bool are_alike(const struct hint *a, const struct hint *b) {
  return a->kind == b->kind && a->object == b->object && a->peer == b->peer && a->site == b->site &&
         a->flags == b->flags;
}

void hints_add(struct judge *judge, struct rank *rank, enum hint_kind kind,
               const struct mpidbg_action *action) {
  struct hint fresh = hint_of(rank->now, kind, action);
  const uint64_t words[] = {kind, fresh.object, fresh.peer, fresh.site, fresh.flags};
  uint64_t *shortcut =
      &rank->shortcuts[(hash_words(words, COUNT_OF(words)) >> 32) % HINT_SHORTCUTS];
  struct hint *hint = hint_at(judge, rank->now.rank, *shortcut);
  if (*shortcut >= rank->first_of_stretch && *shortcut < rank->hint_count &&
      rank->hint_count - *shortcut <= judge->hints_for_rank && are_alike(hint, &fresh)) {
    hint->moment.tick = fresh.first;
    hint->low = MIN(hint->low, fresh.low);
    hint->high = MAX(hint->high, fresh.high);
    return;
  }
  *shortcut = rank->hint_count++;
  hint = hint_at(judge, rank->now.rank, *shortcut);
  rank->forgotten_until = MAX(rank->forgotten_until, hint->moment.tick);
  clock_drop(judge, hint->moment.clock);
  *hint = fresh;
  moment_hold(fresh.moment);
}

void hints_add_for_access(struct judge *judge, struct rank *rank,
                          const struct mpidbg_action *access) {
  if (!is_passive(access))
    return;
  if (writes(access))
    hints_add(judge, rank, HINT_WRITE, access);
  if (access->flags & MPIDBG_IS_FETCH)
    hints_add(judge, rank, access->access == MPIDBG_ACCESS_GET ? HINT_GET : HINT_FETCH, access);
}

/* A get does not listen to writes: unless locks keep the two apart, they race themselves. */
static bool is_heard_by(const struct hint *signal, const struct hint *listener) {
  bool is_same_place = signal->object == listener->object && signal->peer == listener->peer;
  switch (signal->kind) {
  case HINT_WRITE:
    if (listener->kind == HINT_LOOK || listener->kind == HINT_POLL)
      return listener->moment.rank == signal->peer;
    return listener->kind == HINT_FETCH && is_same_place && signal->low < listener->high &&
           listener->low < signal->high;
  case HINT_UNLOCK:
    return listener->kind == HINT_LOCK && signal->object == listener->object &&
           (signal->flags | listener->flags) & MPIDBG_IS_EXCLUSIVE &&
           (is_same_place || signal->peer == MPIDBG_EVERY_RANK ||
            listener->peer == MPIDBG_EVERY_RANK);
  default:
    return (listener->kind == HINT_FETCH || listener->kind == HINT_GET) &&
           listener->peer == signal->moment.rank;
  }
}

struct search {
  struct judge *judge;
  const struct access *earlier, *later;
  uint64_t *reached;         /* by rank: its first tick that may come after `earlier` */
  const struct hint **hints; /* those between the two accesses */
  size_t count;
  int64_t steps;
};

static void reach(struct search *search, int32_t rank, uint64_t tick) {
  tick = MAX(tick, moment_knows(&search->earlier->moment, rank) + 1);
  search->reached[rank] = MIN(search->reached[rank], tick);
}

static bool is_reached(struct search *search, const struct moment *moment) {
  search->steps += search->judge->size;
  for (int32_t rank = 0; rank < search->judge->size; rank++)
    if (moment_knows(moment, rank) >= search->reached[rank])
      return true;
  return false;
}

static void send_signal(struct search *search, const struct hint *signal) {
  for (size_t i = 0; i < search->count; i++) {
    const struct hint *listener = search->hints[i];
    if (is_heard_by(signal, listener))
      reach(search, listener->moment.rank, listener->first);
  }
  search->steps += (int64_t)search->count;
  /* A target may spin on a flag without any call. That would excuse most races in a loop of puts,
   * if the line of the access could be its own flag. */
  const struct access *earlier = search->earlier;
  bool is_own_line =
      signal->moment.rank == earlier->moment.rank && signal->site == earlier->action.site;
  if (signal->kind == HINT_WRITE && signal->flags & MPIDBG_IS_SMALL && !is_own_line &&
      signal->peer != signal->moment.rank && signal->peer < search->judge->size)
    reach(search, signal->peer, moment_knows(&signal->moment, signal->peer) + 1);
}

static bool follows(const struct hint *hint, const struct moment *moment) {
  return hint->moment.rank == moment->rank
             ? hint->first > moment->tick
             : hint->moment.clock->ticks[moment->rank] >= moment->tick;
}

/* False if some are gone. */
static bool collect(struct search *search) {
  const struct judge *judge = search->judge;
  const struct moment *start = &search->earlier->moment;
  for (int32_t index = 0; index < judge->size; index++) {
    const struct rank *rank = &judge->ranks[index];
    uint64_t known = moment_knows(start, index);
    if (rank->forgotten_until > known)
      return false;
    /* Hints are in order only from stretch to stretch. */
    uint64_t oldest = index == start->rank ? start->stretch_start : known;
    for (uint64_t age = 1; age <= MIN(rank->hint_count, judge->hints_for_rank); age++) {
      const struct hint *hint = hint_at(judge, index, rank->hint_count - age);
      if (hint->moment.tick <= oldest)
        break;
      if (hint->moment.tick > known && !follows(hint, &search->later->moment))
        search->hints[search->count++] = hint;
    }
  }
  return true;
}

/* Whether it gets to the later access, or takes too long. */
static bool spread(struct search *search, bool *is_sent) {
  for (bool goes_on = true; goes_on;) {
    goes_on = false;
    for (size_t i = search->count; i--;) {
      const struct hint *hint = search->hints[i];
      if (is_sent[i] || hint->kind > HINT_LOOK || !is_reached(search, &hint->moment))
        continue;
      send_signal(search, hint);
      is_sent[i] = goes_on = true;
      if (search->steps > MOST_STEPS || is_reached(search, &search->later->moment))
        return true;
    }
  }
  return is_reached(search, &search->later->moment);
}

bool hints_may_order(struct judge *judge, const struct access *earlier,
                     const struct access *later) {
  const struct mpidbg_action *action = &earlier->action;
  uint64_t released = access_released_at(earlier);
  if (earlier->moment.rank == later->moment.rank && released > later->moment.tick)
    released = NEVER;
  /* Who has seen a flag change knows that the write is done. */
  bool may_be_flag = is_passive(action) && writes(action) && action->flags & MPIDBG_IS_SMALL;
  if ((released == NEVER && !may_be_flag) ||
      moment_knows(&earlier->moment, later->moment.rank) >= later->moment.tick)
    return false;
  size_t most = judge->hints.capacity, size = judge->size;
  if (!scratch_reserve(&judge->work, size * sizeof(uint64_t) + most * (sizeof(void *) + 1)))
    needed(judge, NULL);
  struct search search = {judge, earlier, later, .reached = judge->work.data};
  search.hints = (const struct hint **)(search.reached + size);
  if (!collect(&search)) {
    judge->unjudged++;
    return true;
  }
  memset(search.reached, 0xff, size * sizeof *search.reached);
  search.reached[earlier->moment.rank] = released;
  for (size_t i = 0; i < search.count; i++) {
    const struct hint *hint = search.hints[i];
    if (hint->kind == HINT_BREAK)
      return true;
    if (hint->kind == HINT_UNSURE)
      reach(&search, hint->moment.rank, hint->first);
  }
  if (may_be_flag) {
    struct hint itself = hint_of(earlier->moment, HINT_WRITE, action);
    send_signal(&search, &itself);
  }
  bool may = spread(&search, memset(search.hints + search.count, false, search.count));
  judge->unjudged += search.steps > MOST_STEPS;
  return may;
}
