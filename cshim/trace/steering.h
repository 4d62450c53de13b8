/* Which of `--trace`, `--replay`, `--shuffle` and `--sync-collectives` are on, and whose calls the
 * first three follow. It is all set as MPI starts. */
#ifndef MPIDBG_TRACE_STEERING_H
#define MPIDBG_TRACE_STEERING_H

#include "base/state_file.h"
#include "trace/event.h"

#pragma GCC visibility push(hidden)
extern unsigned steering; /* bits of enum mpidbg_steering */
extern uint32_t first_thread;
extern bool has_other_threads;
extern struct progress progress;
#pragma GCC visibility pop

/* Threads that may call MPI at once do so in no fixed order, so only one of them is followed. */
static inline bool thread_is_followed(void) {
  return steering & ~MPIDBG_STEERING_SYNC_COLLECTIVES &&
         (LIKELY(self.index == first_thread) || !header->thread_multiple);
}

/* The whole file, for reading. NULL if it cannot be had. */
const uint8_t *map_whole_file(const char *path, size_t *bytes);

#endif
