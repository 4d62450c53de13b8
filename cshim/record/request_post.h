/* The start of a request: its post, which files its handle, and each start of a persistent one. */
#ifndef MPIDBG_RECORD_REQUEST_POST_H
#define MPIDBG_RECORD_REQUEST_POST_H

#include "record/request.h"

/* May change `*handle` to a proxy. `handle` is NULL for RMA without a request. No lock. */
void request_post(struct call *call, unsigned traits, MPI_Request *handle);

/* Within a change. */
void request_start(struct request_private *request, const struct call *call);

#endif
