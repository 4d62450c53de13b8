#include "suspects.h"

#include "completion.h"
#include "hints.h"

void suspects_note_poll(struct judge *judge, int32_t rank, uint32_t site, enum polling polling) {
  struct poll *poll = needed(judge, table_add(&judge->polls, (struct key){{rank, site}}));
  poll->polling = MAX(poll->polling, polling);
}

/* MPI lets either side poll: a load for a remote write, and a remote read for a store. */
static bool polls(const struct judge *judge, const struct access *own,
                  const struct access *remote) {
  bool is_flag = is_passive(&remote->action) && remote->action.flags & MPIDBG_IS_SMALL;
  if (own->action.access == MPIDBG_ACCESS_STORE)
    return is_flag && !writes(&remote->action);
  if (own->action.access != MPIDBG_ACCESS_LOAD || is_own_memory(&remote->action))
    return false;
  const struct poll *poll =
      table_find(&judge->polls, (struct key){{own->moment.rank, own->action.site}});
  return poll && (is_flag || poll->polling == POLLING_SPINS);
}

static struct key key_of(const struct access *a, const struct access *b) {
  uint64_t one = (uint64_t)a->moment.rank << 32 | a->action.site;
  uint64_t other = (uint64_t)b->moment.rank << 32 | b->action.site;
  return (struct key){{MIN(one, other), MAX(one, other)}};
}

bool suspects_want(const struct judge *judge, const struct access *a, const struct access *b) {
  return !table_find(&judge->suspects, key_of(a, b)) && !table_find(&judge->races, key_of(a, b)) &&
         !polls(judge, a, b) && !polls(judge, b, a);
}

void suspects_add(struct judge *judge, const struct access *a, const struct access *b, int64_t low,
                  int64_t high) {
  struct suspect *suspect = table_add(&judge->suspects, key_of(a, b));
  if (!suspect) {
    judge->unjudged++;
    return;
  }
  const struct place *place =
      table_find(&judge->places, place_key(a->action.object, a->action.peer));
  *suspect =
      (struct suspect){suspect->row, {*a, *b}, low, high, judge->round, place->site, place->call};
  for (int i = 0; i < 2; i++) {
    moment_hold(suspect->accesses[i].moment);
    if (suspect->accesses[i].completion)
      suspect->accesses[i].completion->references++;
  }
}

static void drop(struct judge *judge, struct suspect *suspect) {
  for (int i = 0; i < 2; i++) {
    clock_drop(judge, suspect->accesses[i].moment.clock);
    completion_drop(judge, suspect->accesses[i].completion);
  }
  table_remove(&judge->suspects, suspect);
}

static bool is_known_to_all(const struct judge *judge, const struct moment *moment) {
  for (const struct rank *rank = judge->ranks; rank < judge->ranks + judge->size; rank++)
    if (rank->is_logging && moment_knows(&rank->now, moment->rank) < moment->tick)
      return false;
  return true;
}

static void judge_one(struct judge *judge, const struct suspect *suspect) {
  const struct access *a = suspect->accesses, *b = a + 1;
  if (polls(judge, a, b) || polls(judge, b, a) || hints_may_order(judge, a, b) ||
      hints_may_order(judge, b, a))
    return;
  struct race *race = table_add(&judge->races, suspect->row.key);
  if (race)
    race->found = (struct mpidbg_race){{a->action, b->action}, {a->moment.rank, b->moment.rank},
                                       suspect->low,           suspect->high,
                                       suspect->made,          suspect->made_by};
  else
    judge->unjudged++;
}

void suspects_judge(struct judge *judge, uint32_t round) {
  for (struct suspect *one = NULL;
       judge->suspects.rows.count && (one = table_next(&judge->suspects, one));)
    if (one->round + 1 < round || (is_known_to_all(judge, &one->accesses[0].moment) &&
                                   is_known_to_all(judge, &one->accesses[1].moment))) {
      judge_one(judge, one);
      drop(judge, one);
    }
}

void suspects_drop(struct judge *judge, int32_t rank) {
  for (struct suspect *one = NULL;
       judge->suspects.rows.count && (one = table_next(&judge->suspects, one));)
    if (one->accesses[0].moment.rank == rank || one->accesses[1].moment.rank == rank)
      drop(judge, one);
}
