/* What a rank has sent, received and joined. Part of the contract: see contract/state.h.
 *
 * A channel is one direction of a communicator, peer and tag, or the collectives of a communicator.
 * A counter counts the calls of one site and signature on a channel. So memory does not grow with
 * the number of calls.
 *
 * Nor may it grow with tags, communicators, datatypes or sites, so a counter that has gone cold is
 * folded. Its count goes into a sketch, in which it cancels against the other side's, and into a
 * counter for its whole line, which keeps the site. A channel leaves with its last counter.
 */
#ifndef MPIDBG_CONTRACT_COUNTS_H
#define MPIDBG_CONTRACT_COUNTS_H

#include <stdint.h>

enum mpidbg_counter_kind {
  MPIDBG_COUNTER_UNUSED,
  MPIDBG_COUNTER_SEND,       /* counted as they start */
  MPIDBG_COUNTER_RECV,       /* counted as they complete, under the real source and tag */
  MPIDBG_COUNTER_COLLECTIVE, /* `peer` is the root in the communicator or -1, and `tag` the op */
  MPIDBG_COUNTER_EXPOSED,    /* MPI_Win_post */
  MPIDBG_COUNTER_ACCESSED,   /* MPI_Win_start; `last` is its number */
  MPIDBG_COUNTER_LOCKED,     /* `count` is 1 while it is shared, and 2 while it is exclusive */
  MPIDBG_COUNTER_GROUPED,    /* MPI_Comm_create_group, with this peer in the group */
  /* The rest are doubts, and have a `cause`. An `identity` of 0 stands for all. */
  MPIDBG_COUNTER_LOST, /* receives that may have taken a message uncounted; `peer` is -1 for any */
  MPIDBG_COUNTER_UNSENT,           /* sends that are counted, but may not have gone out */
  MPIDBG_COUNTER_DOUBTED_MESSAGES, /* the counters of this communicator may be wrong */
  MPIDBG_COUNTER_DOUBTED_COLLECTIVES,
  MPIDBG_COUNTER_UNCOUNTED, /* calls on communicators without an identity */
};

enum mpidbg_cause {
  MPIDBG_CAUSE_NONE,
  MPIDBG_CAUSE_ERROR,
  MPIDBG_CAUSE_FREED,    /* a request or a communicator, before the message was done with */
  MPIDBG_CAUSE_UNSEEN,   /* the shim did not learn how a request ended */
  MPIDBG_CAUSE_CALLBACK, /* or a tool, which communicated within another call */
  MPIDBG_CAUSE_THREADS,  /* made like communicators at once, which may have swapped identities */
  MPIDBG_CAUSE_FOREIGN,  /* a communicator reaches another world */
  MPIDBG_CAUSE_UNKNOWN,  /* a communicator was made past the shim */
};

enum mpidbg_counter_flag {
  MPIDBG_COUNTER_ANY_TAG = 1,
  /* It sums up what was folded of one line, and has no channel. `first` and `last` then lie around
   * the tags of messages. `identity` is 0, and `peer` -1, unless all had the same. */
  MPIDBG_COUNTER_FOLDED = 2,
  MPIDBG_COUNTER_UNSIZED = 4,
};

/* `sequence` covers only the fields up to `base`. `latest` changes after all else. */
struct mpidbg_channel {
  uint32_t sequence;
  uint16_t kind;      /* enum mpidbg_counter_kind: that of its counters */
  uint16_t unordered; /* the ordinals may not be MPI's order of matching */
  uint64_t identity;
  int32_t peer; /* a world rank; 0 for collectives, like the tag */
  int32_t tag;
  /* Collectives: the members before and after this one, in a ring of ascending world ranks. */
  int32_t previous_member;
  int32_t next_member;
  /* Ordinals start above it. If it is not 0, the channel may have been here before. Those of
   * messages are then only in order, while those of collectives always count from the first. */
  int64_t base;
  int64_t latest;
  int64_t folded;       /* the counters of ordinals up to this may be gone */
  uint64_t last_posted; /* twice the number of the latest receive's request; odd without one */
};

/* `sequence` covers only the fields up to `tag`. */
struct mpidbg_counter {
  uint32_t sequence;
  uint8_t kind;  /* enum mpidbg_counter_kind */
  uint8_t flags; /* bits of enum mpidbg_counter_flag */
  uint16_t call; /* call number */
  uint32_t site;
  uint32_t signature; /* signature */
  uint64_t signature_hash;
  uint64_t identity;
  uint32_t comm;
  int32_t comm_size;
  uint32_t channel;
  uint16_t family; /* call number: the first call that a collective matches */
  uint16_t cause;  /* enum mpidbg_cause */
  int32_t peer;    /* a world rank */
  int32_t tag;
  int64_t count; /* a send that is taken back counts -1 */
  int64_t first; /* ordinals */
  int64_t last;
  uint64_t tag_stride; /* of a folded line: all its tags are a multiple of this apart */
  /* For collectives, the sum of the ordinals' hashes modulo MPIDBG_SKETCH_PRIME. Equal sums then
   * mean the very same calls. */
  uint64_t ordinal_sum;
  int64_t least_bytes; /* for a collective, of one rank's share, and the same each time */
  int64_t most_bytes;
  int64_t first_bytes;
  int64_t last_bytes;
  uint64_t balance; /* collectives with counts per peer: sums to 0 over the ranks if those agree */
  uint64_t first_balance;
  /* Their bytes sent, less those expected. Summed over the ranks, these tell a single pair that
   * disagrees: p = sender * (comm_size + 1) + receiver, with comm_size for "all". */
  uint64_t surplus;
  uint64_t surplus_pair;  /* each times p */
  uint64_t surplus_check; /* each times the fifth power of 2p + 1 */
};

/* A sketch is an invertible Bloom lookup table. Added up over the ranks, it gives back the few keys
 * whose amounts do not cancel. Each key has a cell in each row, and all sums are modulo the prime.
 * One side of a key is the rank `from`, which adds, and the other is `to`, which subtracts. */
#define MPIDBG_SKETCH_ROWS 4
#define MPIDBG_SKETCH_COLUMN_BITS 10
#define MPIDBG_SKETCH_PRIME 0x1fffffffffffffff
#define MPIDBG_KEY_WORDS 5
#define MPIDBG_KEY_BITS 60 /* of each word, and so of identities and of signatures' hashes */
#define MPIDBG_RANK_BITS 30

/* The words of their keys, where the first is `from` << MPIDBG_RANK_BITS | `to`: */
enum mpidbg_sketch {
  MPIDBG_SKETCH_CHANNELS, /* ranks, identity, tag */
  MPIDBG_SKETCH_TYPES,    /* ranks, signature: few keys, even if the types differ for good reason */
  /* Ranks next in the ring, identity, family << 40 | op << 32 | root, bytes + 1, signature. */
  MPIDBG_SKETCH_STEPS,
  MPIDBG_SKETCH_COUNT,
};

struct mpidbg_cell {
  uint64_t weight; /* the count, or for collectives the sum of the ordinals' hashes */
  uint64_t count;
  uint64_t check;                 /* the weight times the key's hash */
  uint64_t key[MPIDBG_KEY_WORDS]; /* the weight times each word */
};

#endif
