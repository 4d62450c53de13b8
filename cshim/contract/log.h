/* What a rank does to windows and files, and what orders that against other ranks. Part of the
 * contract: see contract/state.h.
 *
 * A rank logs only while it has a window, or a file open for writing. MPIDBG_TABLE_ACTIONS is a
 * ring: action n lies at index 1 + n % (capacity - 1). The rank never waits for a reader, who must
 * read `written` again to learn what was overwritten meanwhile.
 *
 * Whatever another rank could notice is logged before MPI sees it, and whatever this rank learns
 * is logged afterwards. So all that led to an action is in the logs by the time that it is.
 */
#ifndef MPIDBG_CONTRACT_LOG_H
#define MPIDBG_CONTRACT_LOG_H

#include <stdint.h>

#define MPIDBG_LONGEST_PERIOD 64
#define MPIDBG_EXCERPT_BYTES 72
#define MPIDBG_SIGNAL_BYTES 16 /* an access of no more may be to a flag that somebody polls */

/* Ranks are world ranks. In place of a `peer`, MPIDBG_EVERY_RANK stands for all the targets of a
 * window, all the members of a collective, or a file, whose bytes belong to no rank. */
enum mpidbg_action_kind {
  MPIDBG_ACTION_NONE, /* has only its flags */
  /* To `count` blocks of `length` bytes, `stride` apart, from byte position * unit + offset. */
  MPIDBG_ACTION_ACCESS,
  MPIDBG_ACTION_COMPLETE, /* the accesses so far to this object and peer; with a lock, an unlock */
  MPIDBG_ACTION_FINISH,   /* likewise those with this ticket */
  MPIDBG_ACTION_LOCK,
  MPIDBG_ACTION_POLL, /* the rank may have read a flag in its own memory */
  MPIDBG_ACTION_LOOK, /* and may have set one, as around MPI_Win_sync */
  /* A meeting is named by `object`, `peer`, `content` and `position`. What its givers did before it
   * precedes what its takers do after it. `count` is the number of ranks on the other side. */
  MPIDBG_ACTION_GIVE,
  MPIDBG_ACTION_TAKE,
  /* An object with the unit `length`, of which the rank has `count` bytes, or -1 if that varies. It
   * is repeated for readers that come late. */
  MPIDBG_ACTION_OPEN,
  MPIDBG_ACTION_CLOSE,
  MPIDBG_ACTION_ATTACH, /* `length` bytes at `offset`; -1 says that a new window has none yet */
  MPIDBG_ACTION_DETACH,
  /* `content` has bits of enum mpidbg_mode. `position` is equal in the calls that match. */
  MPIDBG_ACTION_FENCE,
  MPIDBG_ACTION_POST,
  MPIDBG_ACTION_START,
  MPIDBG_ACTION_EXCERPT, /* ends in the next MPIDBG_EXCERPT_BYTES of the data of the next access */
  MPIDBG_ACTION_OFFENCE, /* only in a struct mpidbg_race; `content` is an enum mpidbg_offence */
  MPIDBG_ACTION_BREAK,   /* anything may have happened, and recent accesses may not have */
  MPIDBG_ACTION_STOP,    /* the rank logs no more for now */
  /* `count` further actions, which go on as the 2 * `length` before did: each is that of one period
   * earlier, with the same step in its last four fields. The latest one's count may still grow. */
  MPIDBG_ACTION_REPEAT,
};

enum mpidbg_access {
  MPIDBG_ACCESS_GET,
  MPIDBG_ACCESS_PUT,
  MPIDBG_ACCESS_ACCUMULATE, /* `content` tells its predefined type, or is 0; no `op` for a swap */
  /* A write to a file, which does no harm to another of the same data. `content` is all of that if
   * it fits, or else its hash or 0, and its excerpt has come before: see types/excerpt.h. */
  MPIDBG_ACCESS_DATA,
  /* The rest are to the rank's own part of a window. */
  MPIDBG_ACCESS_LOAD,
  MPIDBG_ACCESS_STORE,
  MPIDBG_ACCESS_ORIGIN, /* an operation reads its origin buffer */
  MPIDBG_ACCESS_RESULT, /* or writes it */
  MPIDBG_ACCESS_FREE,   /* the memory goes back to the allocator */
};

enum mpidbg_action_flag {
  MPIDBG_IS_UNSURE =
      1, /* the rank may just have heard from any other, in a way that no log shows */
  MPIDBG_IS_LOCKED = 2,
  MPIDBG_IS_EXCLUSIVE = 4,
  MPIDBG_IS_INSTANT = 8, /* an access that needs no completion */
  MPIDBG_IS_SMALL = 16,  /* of a whole operation: see MPIDBG_SIGNAL_BYTES */
  MPIDBG_IS_FETCH = 32,  /* an access with a result, or a completion of only those */
  MPIDBG_IS_FENCE = 64,
  MPIDBG_IS_TESTED = 128,    /* a load whose value decides a branch */
  MPIDBG_IS_VECTOR = 256,    /* a load of which the program may want only a part */
  MPIDBG_IS_UNCHECKED = 512, /* a lock with MPI_MODE_NOCHECK */
  MPIDBG_IS_UNREAD = 1024,   /* a write whose data could not be had */
};

enum mpidbg_mode {
  MPIDBG_MODE_NOCHECK = 1,
  MPIDBG_MODE_NOPUT = 2,
  MPIDBG_MODE_NOPRECEDE = 4,
  MPIDBG_MODE_NOSUCCEED = 8,
};

/* What two actions of different ranks show, other than a race. */
enum mpidbg_offence {
  /* An operation, and the opening of the target's window or the detaching of its memory. */
  MPIDBG_OFFENCE_OUTSIDE,
  MPIDBG_OFFENCE_UNATTACHED,
  MPIDBG_OFFENCE_DETACHED,
  /* A call with that assertion, and one that matches it without. */
  MPIDBG_OFFENCE_LONE_NOPRECEDE,
  MPIDBG_OFFENCE_LONE_NOSUCCEED,
  MPIDBG_OFFENCE_LONE_NOCHECK,
  MPIDBG_OFFENCE_FALSE_NOPUT,    /* a fence or post, and an operation that writes */
  MPIDBG_OFFENCE_EARLY_START,    /* a start with MPI_MODE_NOCHECK, and its post */
  MPIDBG_OFFENCE_CONTESTED_LOCK, /* two locks, of which at least one has MPI_MODE_NOCHECK */
  MPIDBG_OFFENCE_UNCOMPARED,     /* two writes to a file that race, if their data differs */
};

struct mpidbg_action {
  uint8_t kind;   /* enum mpidbg_action_kind */
  uint8_t access; /* enum mpidbg_access */
  uint16_t flags; /* bits of enum mpidbg_action_flag */
  int32_t peer;
  uint64_t object; /* equal on all ranks, as a window's identity is */
  uint32_t site;
  uint16_t call; /* call number */
  uint8_t op;    /* enum mpidbg_op */
  uint8_t element_bytes;
  uint64_t content;
  int64_t length;
  int64_t stride;
  int64_t count;
  int64_t offset;
  int64_t position;
  uint32_t epoch;  /* accesses to one object are ordered if this differs: a count of fences */
  uint32_t ticket; /* or 0 */
};

struct mpidbg_log {
  uint64_t written;
  uint64_t skipped;   /* operations whose bytes could not be logged */
  uint64_t unwatched; /* pieces of windows in which loads or stores went unseen, at level `watch` */
};

/* No rank writes this: it is what the reader makes of the logs. Both accesses have their bytes in
 * `offset`, and they share those from `low` to `high`. */
struct mpidbg_race {
  struct mpidbg_action actions[2];
  int32_t ranks[2];
  int64_t low;
  int64_t high;
  uint32_t made;    /* the site that made their window, on the rank that owns the bytes */
  uint32_t made_by; /* call number */
};

#endif
