/* Raises the events of buffers (see mpi/events.h), with the bytes of each and the memory that it
 * lies in worked out once for all checks. From level `check` up. Callers hold the lock. */
#ifndef MPIDBG_RECORD_BUFFER_EVENTS_H
#define MPIDBG_RECORD_BUFFER_EVENTS_H

#include "heap/region.h"
#include "record/buffer.h"

/* Fills in what kind of memory the argument lies in, and returns that. */
struct region argument_locate(struct buffer_argument *argument, const struct footprint *footprint);

/* These take the first of a request's buffers. */

/* When it becomes active, by its post or by MPI_Start. Its buffers then claim their memory. */
void buffers_start(struct buffer_private *first);
void buffers_restart(struct buffer_private *first, const struct call *call);

/* They give up their claims. The last two are as for on_buffer_completed(). */
void buffers_complete(struct buffer_private *first, const struct call *call, int64_t received);

#endif
