/* What the judge knows of a world's logs (see contract/log.h).
 *
 * It replays them in an order that could have happened, with a vector clock for each rank. Two
 * accesses that conflict, and that the clocks do not order, are a *suspect*. Ranks also order each
 * other in ways that no log shows for sure, such as a flag that one polls. Those leave *hints*, and
 * a suspect is a race only if no chain of hints could order it. Whatever was lost is a hint too.
 *
 * The logs are read in *rounds*. All that led to an action has been read one round later.
 */
#ifndef MPIDBG_RACES_STATE_H
#define MPIDBG_RACES_STATE_H

#include "base/range_index.h"
#include "table.h"

#include <setjmp.h>

#define NEVER UINT64_MAX
#define LAST_BYTE (INT64_C(1) << 55)

enum { HINT_SHORTCUTS = 256, RECENT_ACTIONS = 2 * MPIDBG_LONGEST_PERIOD };

/* Beside enum mpidbg_action_flag: it stands for many turns of a loop that completes as it goes. */
enum { IS_SUMMARY = 1 << 15 };
enum { IS_MERGED = 1 << 14 }; /* its bytes are those of many turns, whose data is not known */

/* Shared, and not changed while it is. */
struct clock {
  uint32_t references;
  uint64_t ticks[];
};

/* A point in a rank's log. A *stretch* is a part of it without a meeting, and has one clock. */
struct moment {
  struct clock *clock; /* of the other ranks */
  uint64_t tick, stretch_start;
  int32_t rank;
};

/* Shared by the accesses that one call will complete. Its parent completes them too. */
struct completion {
  uint32_t references;
  bool is_by_fence;
  uint64_t tick; /* or NEVER */
  struct completion *parent;
};

/* One rank's part of a window, or a file. */
struct place {
  struct row row;
  int64_t unit; /* 0 until it is known */
  int64_t bytes;
  uint64_t
      whole_since; /* its owner's `breaks` plus one, as long as none has hidden an attachment */
  uint32_t site, call, epoch;
};

struct access {
  struct span span;
  struct mpidbg_action action; /* with all of its first byte in `offset` */
  struct moment moment;
  struct completion *completion; /* NULL for an instant one */
  uint32_t excerpt;              /* see contents.h */
};

struct meeting {
  struct row row;
  struct moment given; /* all of them together */
  int64_t announced, arrived, takers, taken;
  uint32_t steps; /* that point at it */
  uint32_t round;
  bool is_unsure;
};

/* An action that waits for its turn. */
struct step {
  struct mpidbg_action action;
  struct meeting *meeting;
  uint32_t round;
};

struct rank {
  struct moment now;
  bool is_logging;
  /* Reading: */
  uint64_t next;     /* the number of the first action that is not used up */
  int64_t repeated;  /* of that one's count */
  uint64_t literals; /* how many of `recent` follow each other */
  struct mpidbg_action recent[RECENT_ACTIONS];
  uint64_t breaks; /* at which actions were lost */
  struct scratch steps;
  size_t first_step, step_count;
  /* Replaying: */
  const struct meeting *just_given;
  struct completion *until_break;
  struct mpidbg_action latest_load; /* in this stretch */
  uint64_t idled_at; /* the tick of its latest flush, if that was of itself and for nothing */
  bool has_just_looked, has_just_loaded;
  uint64_t hint_count, first_of_stretch;
  uint64_t forgotten_until;                   /* a tick, up to which hints are gone */
  uint32_t first_part, last_part, part_count; /* see contents.h */
  uint64_t shortcuts[HINT_SHORTCUTS];
};

struct judge {
  int32_t size;
  uint32_t round;
  struct rank *ranks;
  struct slab clocks, completions, accesses, hints;
  struct table places, meetings, pending, polls, suspects, races;
  struct range_index index;
  struct scratch kept; /* the numbers of the accesses, oldest first */
  struct scratch work;
  uint32_t hints_for_rank, sweep_at, purge_at;
  int64_t comparing_ends; /* for this round, by footprint_steps */
  uint64_t lost;          /* actions that were overwritten, or came too fast */
  uint64_t unjudged;      /* accesses that were past some limit */
  struct table claims;    /* see assertions.h */
  uint16_t lock_flags;    /* of all locks so far */
  bool has_noput;
  struct table attachments; /* see bounds.h */
  struct range_index attached;
  uint32_t purged_round;
  struct slab parts; /* see contents.h */
  jmp_buf overflow;
};

/* Leaves the judge in a state that is only fit for deleting. */
static inline void *needed(struct judge *judge, void *memory) {
  if (!memory)
    longjmp(judge->overflow, 1);
  return memory;
}

static inline uint64_t moment_knows(const struct moment *moment, int32_t rank) {
  return rank == moment->rank ? moment->tick : moment->clock->ticks[rank];
}

static inline struct moment moment_hold(struct moment moment) {
  moment.clock->references++;
  return moment;
}

static inline void clock_drop(struct judge *judge, struct clock *clock) {
  if (clock && !--clock->references)
    slab_give(&judge->clocks, clock);
}

static inline struct key place_key(uint64_t object, int32_t owner) {
  return (struct key){{object, owner}};
}

/* One index holds all places, each somewhere else. */
static inline int64_t index_base(uint64_t object, int32_t owner) {
  return 1 + (int64_t)(hash_mix(object, owner) >> 8);
}

static inline bool is_own_memory(const struct mpidbg_action *access) {
  return access->access >= MPIDBG_ACCESS_LOAD;
}

static inline bool writes(const struct mpidbg_action *access) {
  if (access->access == MPIDBG_ACCESS_ACCUMULATE)
    return access->op != MPIDBG_OP_NO_OP;
  return access->access != MPIDBG_ACCESS_GET && access->access != MPIDBG_ACCESS_LOAD &&
         access->access != MPIDBG_ACCESS_ORIGIN;
}

/* Its target takes no part in it, and can notice it only by polling. */
static inline bool is_passive(const struct mpidbg_action *access) {
  return access->flags & MPIDBG_IS_LOCKED && !is_own_memory(access);
}

static inline int64_t access_end(const struct mpidbg_action *access) {
  return access->offset + (access->count - 1) * access->stride + access->length;
}

#endif
