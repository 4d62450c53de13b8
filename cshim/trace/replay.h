/* Follows a trace event by event, and tells what comes next. Only the followed thread calls these.
 *
 * Only calls, peers and tags are compared, so the program may have been changed and built again. A
 * rank that departs from its trace stops before MPI sees that call, so no other inherits it. */
#ifndef MPIDBG_TRACE_REPLAY_H
#define MPIDBG_TRACE_REPLAY_H

#include "mpi/call.h"
#include "trace/event.h"

#pragma GCC visibility push(hidden)
extern bool replay_is_on; /* until the trace ends, or the rank departs from it */
extern bool replay_must_stop;
#pragma GCC visibility pop

/* These want the lock held. */

/* `stop_at` is the number of the call at which gdb is to stop the rank, or 0. */
void replay_open(const char *path, uint64_t stop_at);

void replay_follow(const struct event *event);

/* Whether this poll is to find something. */
bool replay_poll_finds(const struct event *poll);

/* These do not. */

/* Puts in place of the latest wildcard what it took. False if the trace does not tell. */
bool replay_match(const struct call *call, int *source, int *tag);

/* The place of the request that is to complete next, or -1 if the call has no more. */
int64_t replay_pick(void);

void replay_stop(void);

#endif
