/* What judge.py calls. See state.h. */
#include "assertions.h"
#include "base/memory.h"
#include "bounds.h"
#include "completion.h"
#include "contents.h"
#include "feed.h"
#include "hints.h"
#include "replay.h"
#include "suspects.h"
#include "types/footprint.h"

#include <stdlib.h>

/* Together, these bound its memory. A world that needs more gets a new judge. */
enum { ACCESSES = 1 << 18, MEETINGS = 1 << 20, PLACES = 1 << 18, POLLS = 1 << 16 };
enum { SUSPECTS = 4096, RACES = 1024, CLOCK_BYTES = 1 << 28, MOST_CLOCKS = 1 << 20 };
enum { FEWEST_HINTS = 16, MOST_HINTS = 4096 };
enum { STEPS_IN_ROUND = 1 << 20, COMPARING_IN_ROUND = 1 << 28 };

/* What a round has read of one rank. */
struct piece {
  const struct mpidbg_action *actions;
  uint64_t first;
  int64_t count; /* -1 if it could not be read */
};

struct summary {
  uint64_t lost, unjudged, races;
  uint64_t unfinished; /* steps and suspects that need further rounds */
};

EXPORT void judge_delete(struct judge *judge) {
  struct slab *slabs[] = {&judge->clocks, &judge->completions, &judge->accesses, &judge->hints,
                          &judge->parts};
  struct table *tables[] = {&judge->places, &judge->meetings,   &judge->pending,
                            &judge->polls,  &judge->suspects,   &judge->races,
                            &judge->claims, &judge->attachments};
  for (size_t i = 0; i < COUNT_OF(slabs); i++)
    slab_deinit(slabs[i]);
  for (size_t i = 0; i < COUNT_OF(tables); i++)
    table_deinit(tables[i]);
  for (size_t order = 0; order < SPAN_TABLES; order++) {
    memory_release(judge->index.tables[order], sizeof(uint32_t) << order);
    memory_release(judge->attached.tables[order], sizeof(uint32_t) << order);
  }
  for (int32_t rank = 0; judge->ranks && rank < judge->size; rank++)
    scratch_release(&judge->ranks[rank].steps);
  scratch_release(&judge->kept);
  scratch_release(&judge->work);
  free(judge->ranks);
  free(judge);
}

static bool allocate(struct judge *judge) {
  size_t clock_bytes = sizeof(struct clock) + judge->size * sizeof(uint64_t);
  uint32_t clocks = MIN(CLOCK_BYTES / clock_bytes, MOST_CLOCKS);
  /* Each hint may keep a clock alive. */
  judge->hints_for_rank = MIN(MAX(clocks / 4 / judge->size, FEWEST_HINTS), MOST_HINTS);
  return (judge->ranks = calloc(judge->size, sizeof *judge->ranks)) &&
         slab_init(&judge->clocks, clock_bytes, clocks) &&
         slab_init(&judge->completions, sizeof(struct completion), 4 * ACCESSES) &&
         slab_init(&judge->accesses, sizeof(struct access), ACCESSES) &&
         slab_init(&judge->hints, sizeof(struct hint), judge->size * judge->hints_for_rank) &&
         slab_init(&judge->places.rows, sizeof(struct place), PLACES) &&
         slab_init(&judge->meetings.rows, sizeof(struct meeting), MEETINGS) &&
         slab_init(&judge->pending.rows, sizeof(struct pending), 2 * ACCESSES) &&
         slab_init(&judge->polls.rows, sizeof(struct poll), POLLS) &&
         slab_init(&judge->suspects.rows, sizeof(struct suspect), SUSPECTS) &&
         slab_init(&judge->races.rows, sizeof(struct race), RACES) && assertions_init(judge) &&
         bounds_init(judge) && contents_init(judge) &&
         scratch_reserve(&judge->kept, ACCESSES * sizeof(uint32_t)) &&
         range_index_init(&judge->index, judge->accesses.items, sizeof(struct access));
}

/* NULL without memory. */
EXPORT struct judge *judge_create(int32_t size) {
  struct judge *judge = calloc(1, sizeof *judge);
  if (!judge)
    return NULL;
  judge->size = size;
  if (!allocate(judge)) {
    judge_delete(judge);
    return NULL;
  }
  struct clock *start = slab_take(&judge->clocks);
  for (int32_t rank = 0; rank < size; rank++)
    judge->ranks[rank].now = moment_hold((struct moment){start, .rank = rank});
  return judge;
}

static void run_round(struct judge *judge, const struct piece *pieces, bool skims) {
  int64_t busy = 0;
  for (int32_t rank = 0; rank < judge->size; rank++) {
    feed_openings(judge, rank, pieces[rank].actions, MAX(pieces[rank].count, 0));
    busy += pieces[rank].count > 0;
  }
  for (int32_t rank = 0; rank < judge->size; rank++) {
    const struct piece *piece = &pieces[rank];
    if (piece->count >= 0)
      feed_actions(judge, &judge->ranks[rank], piece->first, piece->actions, piece->count,
                   skims ? FEED_SKIMS : STEPS_IN_ROUND / MAX(busy, 1));
    else if (judge->ranks[rank].is_logging)
      feed_break(judge, &judge->ranks[rank]);
  }
  judge->comparing_ends = footprint_steps + COMPARING_IN_ROUND;
  if (!skims)
    replay(judge);
}

/* There is a piece for each rank. False if it has overflowed, and can only give its results. */
EXPORT bool judge_round(struct judge *judge, const struct piece *pieces, bool skims) {
  if (setjmp(judge->overflow))
    return false;
  run_round(judge, pieces, skims);
  return true;
}

EXPORT void judge_sum_up(const struct judge *judge, struct summary *summary) {
  *summary = (struct summary){judge->lost, judge->unjudged, judge->races.rows.count,
                              judge->suspects.rows.count};
  for (const struct rank *rank = judge->ranks; rank < judge->ranks + judge->size; rank++)
    summary->unfinished += rank->step_count - rank->first_step;
}

/* From 0 on, in the order in which they were found. */
EXPORT const struct mpidbg_race *judge_race(const struct judge *judge, uint32_t position) {
  return &((const struct race *)slab_at(&judge->races.rows, position + 1))->found;
}
