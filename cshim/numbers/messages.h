/* Scans the buffers of MPI calls: what goes out before MPI sees it, and what has come in. */
#ifndef MPIDBG_NUMBERS_MESSAGES_H
#define MPIDBG_NUMBERS_MESSAGES_H

#include "record/buffer.h"

/* These want the lock held. `received` is as for on_buffer_completed(). */
void messages_scan_call(const struct call *call);
void messages_scan_started(const struct buffer_private *buffer);
void messages_scan_completed(const struct buffer_private *buffer, int64_t received);

/* After a blocking call has succeeded. Takes the lock itself. `status` may be NULL. */
void messages_scan_returned(const struct call *call, const MPI_Status *status);

#endif
