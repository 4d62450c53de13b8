/* How far the process has got with watching buffers, and the means that it has for that.
 *
 * It is written under the lock, or before there is a second thread. Signal handlers read it without
 * the lock, which is safe since each flag is set only once, and cleared only once. */
#ifndef MPIDBG_WATCH_STATE_H
#define MPIDBG_WATCH_STATE_H

#include "base/state_file.h"

struct watch_state {
  unsigned means;           /* of enum mpidbg_means */
  unsigned paused_threads;  /* see watch_pause() */
  bool has_tails;           /* see tails.h */
  bool has_started;         /* with the first watched buffer */
  bool is_over;             /* for good, as after MPI_Finalize */
  bool is_forked;           /* this is a rank's child, which must not write to the state */
  bool has_progress_thread; /* MPI uses buffers while the program is outside it */
  bool peers_can_force;     /* see peer_copy.h */
};

#pragma GCC visibility push(hidden)
extern struct watch_state watching;
#pragma GCC visibility pop

/* From the start at level `watch`, and otherwise once a debugger has written the control block. */
static inline bool watch_is_on(void) {
  return __atomic_load_n(&header->control.generation, __ATOMIC_RELAXED);
}

static inline bool watch_is_forked(void) { return watching.is_forked; }

/* Finds out how MPI moves data, for `has_progress_thread` and `peers_can_force`. */
void watch_learn_of_transfers(void);

/* Sets up what the first watched buffer needs. False once watching is over. */
bool watch_start(void);

#endif
