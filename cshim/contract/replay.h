/* What `--replay` tells readers, and what `--shuffle` is told. Part of the contract: see
 * contract/state.h. */
#ifndef MPIDBG_CONTRACT_REPLAY_H
#define MPIDBG_CONTRACT_REPLAY_H

#include <stdint.h>

enum mpidbg_steering {
  MPIDBG_STEERING_TRACE = 1,
  MPIDBG_STEERING_REPLAY = 2,
  MPIDBG_STEERING_SHUFFLE = 4,
  MPIDBG_STEERING_SYNC_COLLECTIVES = 8,
};

enum mpidbg_departure {
  MPIDBG_DEPARTURE_RANKS, /* `amount` is the trace's number of them, or 0 if it has no such job */
  MPIDBG_DEPARTURE_EVENT,
  MPIDBG_DEPARTURE_POLLS, /* it goes on polling where the trace does something else */
};

/* The event that the trace has instead, as in contract/trace.h. `symbol` is its call. */
struct mpidbg_departed {
  uint32_t departure; /* enum mpidbg_departure */
  uint16_t step;
  uint16_t own_step;
  uint64_t number; /* of the rank's call */
  uint64_t peer;
  uint64_t tag;
  uint64_t amount;
  uint64_t own_peer;
  uint64_t own_tag;
};

/* A file that says where a plain run of a rank had a choice. It is this header, and then a struct
 * mpidbg_choice for each of the rank's first wildcards, picks and sends. */
enum mpidbg_chooser {
  MPIDBG_CHOOSER_WILDCARDS,
  MPIDBG_CHOOSER_PICKS,
  MPIDBG_CHOOSER_SENDS,
  MPIDBG_CHOOSER_COUNT,
};

struct mpidbg_choices {
  uint32_t counts[MPIDBG_CHOOSER_COUNT];
  uint32_t microseconds; /* that the run took */
};

struct mpidbg_choice {
  int32_t taken;   /* a source, or a place among the requests */
  uint32_t rivals; /* that could have been taken instead; for a send, microseconds to delay it */
};

#endif
