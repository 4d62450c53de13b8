/* Raises the events of buffers (see mpi/events.h), with the bytes of each and the memory that it
 * lies in worked out once for all checks. From level `check` up. Callers hold the lock. */
#ifndef MPIDBG_RECORD_BUFFER_EVENTS_H
#define MPIDBG_RECORD_BUFFER_EVENTS_H

#include "heap/region.h"
#include "record/buffer.h"

/* Fills in what kind of memory the argument lies in, and returns that. */
struct region argument_locate(struct buffer_argument *argument, const struct footprint *footprint);

/* When a request becomes active. Its buffers then claim their memory. */
void buffers_start(uint32_t request, const struct call *call);

/* The last two are as for on_buffer_completed(). */
void buffers_complete(uint32_t request, const struct call *call, int64_t received);

#endif
