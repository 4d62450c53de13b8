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
  const struct step *latest = rank->step_count > rank->first_step
                                  ? (struct step *)rank->steps.data + rank->step_count - 1
                                  : NULL;
  if (latest && latest->action.kind == MPIDBG_ACTION_BREAK && !latest->action.call)
    return;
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

/* From `first`, so many times the step to `second`. */
static struct mpidbg_action extrapolate(const struct mpidbg_action *first,
                                        const struct mpidbg_action *second, uint64_t steps) {
  struct mpidbg_action action = *second;
  action.offset = (int64_t)(first->offset + steps * ((uint64_t)second->offset - first->offset));
  action.position =
      (int64_t)(first->position + steps * ((uint64_t)second->position - first->position));
  action.epoch = first->epoch + steps * (second->epoch - first->epoch);
  action.ticket = first->ticket + steps * (second->ticket - first->ticket);
  return action;
}

/* As MPIDBG_ACTION_REPEAT says, counting from 0. */
static struct mpidbg_action repetition(struct loop loop, int64_t number) {
  const struct mpidbg_action *recent = loop.rank->recent;
  uint64_t place = loop.rank->literals - loop.period + number % loop.period;
  return extrapolate(&recent[(place - loop.period) % RECENT_ACTIONS],
                     &recent[place % RECENT_ACTIONS], number / loop.period + 2);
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

/* Whether the two are neighbours in every turn, and can be one run. That is then in `access`. */
static bool join(const struct judge *judge, struct mpidbg_action *access,
                 const struct mpidbg_action *next) {
  const struct place *place = table_find(&judge->places, place_key(access->object, access->peer));
  struct mpidbg_action one = *access, other = *next;
  if (one.kind != MPIDBG_ACTION_ACCESS || one.access == MPIDBG_ACCESS_DATA || one.count != 1 ||
      other.count != 1 || !place ||
      memcmp(access, next, offsetof(struct mpidbg_action, length)) != 0 ||
      one.epoch != other.epoch || one.ticket != other.ticket || one.flags & MPIDBG_IS_VECTOR ||
      place->unit <= 0 || !access_in_bytes(&one, place->unit) ||
      !access_in_bytes(&other, place->unit) || access_end(&one) != other.offset)
    return false;
  access->length += next->length;
  return true;
}

/* One turn, and the one after it, with neighbouring accesses joined. Returns its length. */
static int64_t condense(const struct judge *judge, struct loop loop, int64_t first,
                        struct mpidbg_action turns[2][MPIDBG_LONGEST_PERIOD]) {
  int64_t count = 0;
  for (int64_t i = 0; i < loop.period; i++) {
    struct mpidbg_action now = repetition(loop, first + i);
    struct mpidbg_action then = repetition(loop, first + i + loop.period);
    struct mpidbg_action joined[2] = {turns[0][MAX(count - 1, 0)], turns[1][MAX(count - 1, 0)]};
    bool joins = count && join(judge, &joined[0], &now) && join(judge, &joined[1], &then);
    count += !joins;
    turns[0][count - 1] = joins ? joined[0] : now;
    turns[1][count - 1] = joins ? joined[1] : then;
  }
  return count;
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

/* Whole turns, of which the first are lost if there are too many. */
static int64_t push_turns(struct judge *judge, struct rank *rank, struct loop loop, int64_t turns,
                          int64_t allowance) {
  struct mpidbg_action body[2][MPIDBG_LONGEST_PERIOD] = {0};
  int64_t length = condense(judge, loop, rank->repeated, body);
  int64_t skipped = MAX(turns - MAX(allowance, 0) / length, 0);
  if (skipped)
    lose(judge, rank, skipped * loop.period);
  for (int64_t turn = skipped; turn < turns; turn++)
    for (int64_t i = 0; i < length; i++) {
      struct mpidbg_action action = extrapolate(&body[0][i], &body[1][i], turn);
      push(judge, rank, &action);
    }
  rank->repeated += turns * loop.period;
  return (turns - skipped) * length;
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
  int64_t turns = (end - rank->repeated) / loop.period;
  if (turns >= FEWEST_SUMMED_UP)
    made += push_turns(judge, rank, loop, turns, allowance - made);
  return made + push_repetitions(judge, rank, loop, end);
}

static int64_t push_repeat(struct judge *judge, struct rank *rank,
                           const struct mpidbg_action *repeat, int64_t allowance) {
  if (repeat->count <= rank->repeated)
    return 0;
  if (allowance != FEED_SKIMS && repeat->length > 0 && repeat->length <= MPIDBG_LONGEST_PERIOD &&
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
  if (first > rank->next || first + count < rank->next) {
    lose(judge, rank, first > rank->next ? first - rank->next : 1);
    rank->next = first;
    rank->literals = rank->repeated = 0;
  }
  for (size_t i = rank->next - first; i < count; i++, rank->next++) {
    struct mpidbg_action action = actions[i];
    if (action.kind != MPIDBG_ACTION_REPEAT) {
      action.flags &= ~IS_SUMMARY;
      rank->recent[rank->literals++ % RECENT_ACTIONS] = action;
      if (allowance == FEED_SKIMS)
        lose(judge, rank, 1);
      else
        push(judge, rank, &action);
      continue;
    }
    int64_t made = push_repeat(judge, rank, &action, allowance);
    allowance -= allowance == FEED_SKIMS ? 0 : made;
    if (i + 1 == count)
      break; /* its count may still grow */
    rank->literals = rank->repeated = 0;
  }
}
