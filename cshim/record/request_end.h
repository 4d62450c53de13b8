/* The end of a request: its completion, which counts its message, and the release of its handle.
 * Callers have called change_begin(), unless it says otherwise. */
#ifndef MPIDBG_RECORD_REQUEST_END_H
#define MPIDBG_RECORD_REQUEST_END_H

#include "record/message_counts.h"
#include "record/request.h"

/* The program has learnt that it is complete. `call` is NULL within another call, and
 * `status` where there is none. */
void request_complete(struct request_private *request, const struct call *call,
                      const MPI_Status *status);

/* Both request_complete() and request_release(), which is how most end. */
void request_finish(struct request_private *request, const struct call *call,
                    const MPI_Status *status);

/* We will not learn how it ends. Its send, unless that was cancelled, is as good as sent. */
void request_lose_end(const struct request_private *request, enum mpidbg_cause cause);

/* Those that the calling thread waits for, after an error. */
void requests_lose_awaited(void);

/* The operation is over, or we have lost sight of it, but the handle lives on. */
void request_deactivate(struct request_private *request);
void request_release(struct request_private *request);

/* For counting the message that it has received. */
struct receipt request_receipt(const struct request_private *request, int source, int tag,
                               int64_t bytes);

/* Completes the window's operations on one target, or on all for MPI_ANY_SOURCE. No lock. */
void requests_synchronised(const struct call *call, int target);

#endif
