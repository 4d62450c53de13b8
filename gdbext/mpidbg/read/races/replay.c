#include "replay.h"

#include "accesses.h"
#include "assertions.h"
#include "bounds.h"
#include "completion.h"
#include "contents.h"
#include "hints.h"
#include "suspects.h"

/* Ranks can wait for each other here though they did not in MPI: few collectives are barriers. */
enum { ROUNDS_OF_PATIENCE = 3 };
enum { FEWEST_FOR_PURGE = 4096 };

/* Adds what `other` knows. */
static void learn(struct judge *judge, struct moment *moment, const struct moment *other) {
  struct clock *clock = moment->clock;
  if (clock->references > 1) {
    moment->clock =
        memcpy(needed(judge, slab_take(&judge->clocks)), clock, judge->clocks.item_bytes);
    moment->clock->references = 1;
    clock->references--;
    clock = moment->clock;
  }
  for (int32_t rank = 0; rank < judge->size; rank++)
    clock->ticks[rank] = MAX(clock->ticks[rank], other->clock->ticks[rank]);
  clock->ticks[other->rank] = MAX(clock->ticks[other->rank], other->tick);
}

static void begin_stretch(struct rank *rank) {
  rank->now.stretch_start = rank->now.tick;
  rank->first_of_stretch = rank->hint_count;
  rank->latest_load.kind = MPIDBG_ACTION_NONE;
}

static void remove_meeting(struct judge *judge, struct meeting *meeting) {
  clock_drop(judge, meeting->given.clock);
  table_remove(&judge->meetings, meeting);
}

static void leave(struct judge *judge, struct meeting *meeting) {
  if (!--meeting->steps && (meeting->taken >= meeting->takers || meeting->is_unsure))
    remove_meeting(judge, meeting);
}

static void give(struct judge *judge, struct rank *rank, struct meeting *meeting) {
  if (meeting->arrived++)
    learn(judge, &meeting->given, &rank->now);
  else
    meeting->given = moment_hold(rank->now);
  begin_stretch(rank);
  leave(judge, meeting);
}

static void take(struct judge *judge, struct rank *rank, struct meeting *meeting, int64_t givers) {
  if (meeting->arrived)
    learn(judge, &rank->now, &meeting->given);
  begin_stretch(rank);
  meeting->is_unsure |= meeting->arrived != givers || meeting->announced != givers;
  if (meeting->is_unsure)
    hints_add(judge, rank, HINT_UNSURE, NULL);
  meeting->taken++;
  leave(judge, meeting);
}

static void note_load(struct judge *judge, struct rank *rank, const struct mpidbg_action *load) {
  const struct mpidbg_action *latest = &rank->latest_load;
  bool spins = latest->kind && latest->site == load->site && latest->offset == load->offset &&
               latest->object == load->object;
  if (spins || load->flags & MPIDBG_IS_TESTED || rank->has_just_looked) {
    suspects_note_poll(judge, rank->now.rank, load->site, spins ? POLLING_SPINS : POLLING_TESTS);
    hints_add(judge, rank, HINT_POLL, NULL);
  }
  rank->latest_load = *load;
}

static void look(struct judge *judge, struct rank *rank) {
  if (rank->has_just_loaded)
    suspects_note_poll(judge, rank->now.rank, rank->latest_load.site, POLLING_TESTS);
  hints_add(judge, rank, HINT_LOOK, NULL);
}

static void make_access(struct judge *judge, struct rank *rank, struct mpidbg_action action) {
  if (action.access > MPIDBG_ACCESS_FREE || action.op > MPIDBG_OP_USER || action.peer < 0 ||
      (action.peer >= judge->size && action.peer != MPIDBG_EVERY_RANK))
    return;
  struct place *place =
      needed(judge, table_add(&judge->places, place_key(action.object, action.peer)));
  if (action.position && !place->unit) {
    judge->unjudged++;
    return;
  }
  if (!access_in_bytes(&action, place->unit))
    return;
  place->epoch = action.epoch;
  accesses_add(judge, rank, &action);
  rank->now.tick++; /* what it fetches comes too late for itself */
  hints_add_for_access(judge, rank, &action);
  /* One that lasts comes again when it is over. */
  if (action.access == MPIDBG_ACCESS_LOAD && action.flags & MPIDBG_IS_INSTANT)
    note_load(judge, rank, &action);
}

static void complete(struct judge *judge, struct rank *rank, const struct mpidbg_action *action) {
  bool had_work = completions_apply(judge, rank, action);
  if (action->flags & MPIDBG_IS_LOCKED)
    hints_add(judge, rank, HINT_UNLOCK, action);
  /* A rank that polls may unlock its own part in place of MPI_Win_sync, or keep flushing it. */
  bool is_idle = !had_work && action->peer == rank->now.rank;
  if (is_idle && (action->flags & MPIDBG_IS_LOCKED || rank->idled_at > rank->now.stretch_start))
    hints_add(judge, rank, HINT_LOOK, NULL);
  rank->idled_at = is_idle ? rank->now.tick : 0;
}

static void close_place(struct judge *judge, struct key key) {
  struct place *place = table_find(&judge->places, key);
  if (place)
    table_remove(&judge->places, place);
}

static void perform(struct judge *judge, struct rank *rank, const struct step *step) {
  const struct mpidbg_action *action = &step->action;
  uint64_t hint_count = rank->hint_count;
  if (action->kind == MPIDBG_ACTION_FENCE && !action->flags) { /* a part of its meeting */
    assertions_replay(judge, rank, action);
    return;
  }
  /* Whoever hears that the rank has joined a collective knows of its doubts about that too. */
  rank->now.tick +=
      action->kind != MPIDBG_ACTION_TAKE || !rank->just_given || step->meeting != rank->just_given;
  rank->just_given = action->kind == MPIDBG_ACTION_GIVE && action->peer == MPIDBG_EVERY_RANK
                         ? step->meeting
                         : NULL;
  rank->is_logging = action->kind != MPIDBG_ACTION_STOP;
  if (action->flags & MPIDBG_IS_UNSURE)
    hints_add(judge, rank, HINT_UNSURE, NULL);
  assertions_replay(judge, rank, action);
  bounds_replay(judge, rank, action);
  contents_replay(judge, rank, action);
  switch (action->kind) {
  case MPIDBG_ACTION_ACCESS:
    make_access(judge, rank, *action);
    break;
  case MPIDBG_ACTION_COMPLETE:
    complete(judge, rank, action);
    break;
  case MPIDBG_ACTION_FINISH:
    completions_apply(judge, rank, action);
    break;
  case MPIDBG_ACTION_LOCK:
    hints_add(judge, rank, HINT_LOCK, action);
    break;
  case MPIDBG_ACTION_POLL:
    hints_add(judge, rank, HINT_POLL, NULL);
    break;
  case MPIDBG_ACTION_LOOK:
    look(judge, rank);
    break;
  case MPIDBG_ACTION_GIVE:
    give(judge, rank, step->meeting);
    break;
  case MPIDBG_ACTION_TAKE:
    take(judge, rank, step->meeting, action->count);
    break;
  case MPIDBG_ACTION_CLOSE:
    close_place(judge, place_key(action->object, rank->now.rank));
    break;
  case MPIDBG_ACTION_BREAK:
    suspects_judge(judge, 0);
    suspects_drop(judge, rank->now.rank);
    completions_apply(judge, rank, action);
    hints_add(judge, rank, HINT_BREAK, NULL);
    break;
  default:
    break;
  }
  rank->has_just_looked = action->kind == MPIDBG_ACTION_LOOK;
  rank->has_just_loaded =
      action->kind == MPIDBG_ACTION_ACCESS && action->access == MPIDBG_ACCESS_LOAD;
  /* While the hints that they need are still there. */
  uint32_t quarter = judge->hints_for_rank / 4;
  if (rank->hint_count / quarter != hint_count / quarter)
    suspects_judge(judge, 0);
}

static const struct step *next_step(const struct rank *rank) {
  return rank->first_step < rank->step_count ? (struct step *)rank->steps.data + rank->first_step
                                             : NULL;
}

static bool must_wait(const struct judge *judge, const struct step *step) {
  const struct mpidbg_action *action = &step->action;
  bool is_new = step->round == judge->round; /* so that what it needs may yet be read */
  if (action->kind == MPIDBG_ACTION_ACCESS)
    return is_new && bounds_may_change(judge, action);
  return action->kind == MPIDBG_ACTION_TAKE &&
         (step->meeting->arrived < step->meeting->announced ||
          (is_new && step->meeting->announced < action->count));
}

static void run_all(struct judge *judge) {
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (struct rank *rank = judge->ranks; rank < judge->ranks + judge->size; rank++)
      for (const struct step *step; (step = next_step(rank)) && !must_wait(judge, step);) {
        rank->first_step++;
        perform(judge, rank, step);
        has_moved = true;
      }
  }
}

/* The one whose next step is the oldest, or NULL. */
static struct rank *furthest_behind(const struct judge *judge) {
  struct rank *last = NULL;
  for (struct rank *rank = judge->ranks; rank < judge->ranks + judge->size; rank++)
    if (next_step(rank) && (!last || next_step(rank)->round < next_step(last)->round))
      last = rank;
  return last;
}

/* Those whose takers are late, or do not log. One that comes after all only leaves a hint. */
static void purge_meetings(struct judge *judge) {
  if (judge->meetings.rows.count < MAX(judge->purge_at, FEWEST_FOR_PURGE))
    return;
  for (struct meeting *one = NULL; (one = table_next(&judge->meetings, one));)
    if (!one->steps && one->round != judge->round)
      remove_meeting(judge, one);
  judge->purge_at = MIN(2 * judge->meetings.rows.count, judge->clocks.capacity / 8);
}

void replay(struct judge *judge) {
  struct rank *last = NULL;
  for (run_all(judge); (last = furthest_behind(judge)) &&
                       next_step(last)->round + ROUNDS_OF_PATIENCE <= judge->round;
       run_all(judge)) {
    const struct step *step = next_step(last);
    last->first_step++;
    perform(judge, last, step);
  }
  suspects_judge(judge, last ? next_step(last)->round : judge->round + 1);
  purge_meetings(judge);
  judge->round++;
}
