#include "feed.h"

#include "accesses.h"
#include "assertions.h"
#include "base/memory.h"
#include "bounds.h"
#include "types/layout.h"

/* Turns of a loop that are replayed one by one on either side of its summary. */
enum { EXACT_TURNS = 2, FEWEST_SUMMED_UP = 8, MOST_SUMMED_UP = 1 << 24 };
#define MOST_REPEATS (INT64_C(1) << 48)

void feed_openings(struct judge *judge, int32_t rank, const struct mpidbg_action *actions,
                   size_t count) {
  for (const struct mpidbg_action *action = actions; action < actions + count; action++) {
    if (action->kind != MPIDBG_ACTION_OPEN)
      continue;
    struct place *place = needed(judge, table_add(&judge->places, place_key(action->object, rank)));
    place->unit = action->length;
    place->bytes = action->count;
    place->site = action->site;
    place->call = action->call;
  }
}

/* A taker then knows whether to wait for its givers, or whether they are not in the logs. */
static struct meeting *announce(struct judge *judge, const struct mpidbg_action *action) {
  struct key key = {{action->object, action->peer, action->content, action->position}};
  struct meeting *meeting = needed(judge, table_add(&judge->meetings, key));
  meeting->steps++;
  meeting->round = judge->round;
  if (action->kind == MPIDBG_ACTION_GIVE) {
    meeting->announced++;
    meeting->takers = action->count;
    meeting->is_unsure |= action->flags & MPIDBG_IS_UNSURE;
  }
  return meeting;
}

static void push(struct judge *judge, struct rank *rank, const struct mpidbg_action *action) {
  if (!scratch_reserve(&rank->steps, (rank->step_count + 1) * sizeof(struct step)))
    needed(judge, NULL);
  assertions_read(judge, action);
  bounds_read(judge, rank, action);
  bool meets = action->kind == MPIDBG_ACTION_GIVE || action->kind == MPIDBG_ACTION_TAKE;
  ((struct step *)rank->steps.data)[rank->step_count++] =
      (struct step){*action, meets ? announce(judge, action) : NULL, judge->round};
}

void feed_break(struct judge *judge, struct rank *rank) {
  push(judge, rank, &(struct mpidbg_action){.kind = MPIDBG_ACTION_BREAK});
}

static void lose(struct judge *judge, struct rank *rank, uint64_t actions) {
  judge->lost += actions;
  feed_break(judge, rank);
}

struct loop {
  const struct rank *rank;
  int64_t period;
};

/* As MPIDBG_ACTION_REPEAT says, counting from 0. */
static struct mpidbg_action repetition(struct loop loop, int64_t number) {
  uint64_t place = loop.rank->literals - loop.period + number % loop.period;
  uint64_t turns = number / loop.period + 1;
  struct mpidbg_action action = loop.rank->recent[place % RECENT_ACTIONS];
  const struct mpidbg_action *before = &loop.rank->recent[(place - loop.period) % RECENT_ACTIONS];
  action.offset = (int64_t)(action.offset + turns * ((uint64_t)action.offset - before->offset));
  action.position =
      (int64_t)(action.position + turns * ((uint64_t)action.position - before->position));
  action.epoch += turns * (action.epoch - before->epoch);
  action.ticket += turns * (action.ticket - before->ticket);
  return action;
}

/* Makes an access stand for itself in so many turns. False if one run of bytes cannot say that. */
static bool sum_up_access(const struct judge *judge, struct mpidbg_action *access,
                          struct mpidbg_action next, int64_t turns) {
  const struct place *place = table_find(&judge->places, place_key(access->object, access->peer));
  int64_t unit = place ? place->unit : 0;
  if ((!unit && (access->position || next.position)) || access->epoch != next.epoch ||
      access->flags & MPIDBG_IS_VECTOR || !access_in_bytes(access, unit) ||
      !access_in_bytes(&next, unit))
    return false;
  int64_t step = next.offset - access->offset;
  struct mpidbg_run run = {access->offset, access->length, access->stride, access->count, 0};
  if (MAX(step, -step) > LAST_BYTE / turns || !run_repeat(&run, turns, step))
    return false;
  access->flags |= step && access->access == MPIDBG_ACCESS_DATA ? IS_MERGED : 0;
  access->offset = run.offset;
  access->length = run.length;
  access->stride = run.stride;
  access->count = run.count;
  return access_in_bytes(access, unit);
}

static bool is_completed_by(const struct mpidbg_action *access, const struct mpidbg_action *other) {
  return other->kind == MPIDBG_ACTION_COMPLETE && other->object == access->object &&
         (other->peer == access->peer || other->peer == MPIDBG_EVERY_RANK);
}

/* Other ranks cannot tell the turns of a loop without meetings apart, so one turn can stand for
 * many. What its own turns do to each other shows in those around it. */
static bool sum_up(const struct judge *judge, struct loop loop, int64_t first, int64_t turns,
                   struct mpidbg_action *summary) {
  for (int64_t i = 0; i < loop.period; i++) {
    summary[i] = repetition(loop, first + i);
    unsigned kind = summary[i].kind;
    if (kind > MPIDBG_ACTION_LOOK || summary[i].ticket ||
        (kind == MPIDBG_ACTION_ACCESS &&
         !sum_up_access(judge, &summary[i], repetition(loop, first + i + loop.period), turns)))
      return false;
  }
  for (int64_t i = 0; i < loop.period; i++)
    for (int64_t j = 0; j < loop.period && summary[i].kind == MPIDBG_ACTION_ACCESS; j++)
      summary[i].flags |= is_completed_by(&summary[i], &summary[j]) ? IS_SUMMARY : 0;
  return true;
}

/* Each returns how many steps it has made. */

static int64_t push_repetitions(struct judge *judge, struct rank *rank, struct loop loop,
                                int64_t end) {
  int64_t count = end - rank->repeated;
  for (; rank->repeated < end; rank->repeated++) {
    struct mpidbg_action action = repetition(loop, rank->repeated);
    push(judge, rank, &action);
  }
  return count;
}

static int64_t push_loop(struct judge *judge, struct rank *rank, struct loop loop, int64_t end,
                         int64_t allowance) {
  struct mpidbg_action summary[MPIDBG_LONGEST_PERIOD];
  int64_t margin = EXACT_TURNS * loop.period, made = 0;
  while (made < allowance) {
    int64_t turns = MIN((end - rank->repeated - 2 * margin) / loop.period, MOST_SUMMED_UP);
    if (turns < FEWEST_SUMMED_UP || !sum_up(judge, loop, rank->repeated + margin, turns, summary))
      break;
    made += push_repetitions(judge, rank, loop, rank->repeated + margin) + loop.period;
    for (int64_t i = 0; i < loop.period; i++)
      push(judge, rank, &summary[i]);
    rank->repeated += turns * loop.period;
  }
  int64_t excess = end - rank->repeated - MAX(allowance - made, 0);
  if (excess > 0) {
    lose(judge, rank, excess);
    rank->repeated += excess;
  }
  return made + push_repetitions(judge, rank, loop, end);
}

static int64_t push_repeat(struct judge *judge, struct rank *rank,
                           const struct mpidbg_action *repeat, int64_t allowance) {
  if (repeat->count <= rank->repeated)
    return 0;
  if (repeat->length > 0 && repeat->length <= MPIDBG_LONGEST_PERIOD &&
      2 * (uint64_t)repeat->length <= rank->literals && repeat->count < MOST_REPEATS)
    return push_loop(judge, rank, (struct loop){rank, repeat->length}, repeat->count, allowance);
  lose(judge, rank, MIN(repeat->count - rank->repeated, MOST_REPEATS));
  rank->repeated = repeat->count;
  return 1;
}

static void drop_replayed(struct rank *rank) {
  struct step *steps = rank->steps.data;
  rank->step_count -= rank->first_step;
  if (steps)
    memmove(steps, steps + rank->first_step, rank->step_count * sizeof *steps);
  rank->first_step = 0;
}

void feed_actions(struct judge *judge, struct rank *rank, uint64_t first,
                  const struct mpidbg_action *actions, size_t count, int64_t allowance) {
  drop_replayed(rank);
  if (first != rank->next) {
    lose(judge, rank, first > rank->next ? first - rank->next : 1);
    rank->next = first;
    rank->literals = rank->repeated = 0;
  }
  for (size_t i = 0; i < count; i++, rank->next++) {
    struct mpidbg_action action = actions[i];
    if (action.kind != MPIDBG_ACTION_REPEAT) {
      action.flags &= ~IS_SUMMARY;
      rank->recent[rank->literals++ % RECENT_ACTIONS] = action;
      push(judge, rank, &action);
      continue;
    }
    allowance -= push_repeat(judge, rank, &action, allowance);
    if (i + 1 == count)
      break; /* its count may still grow */
    rank->literals = rank->repeated = 0;
  }
}
