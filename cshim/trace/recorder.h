/* Turns what the followed thread does into events, which are written, held against a trace, or
 * both. Callers hold the lock. */
#ifndef MPIDBG_TRACE_RECORDER_H
#define MPIDBG_TRACE_RECORDER_H

#include "record/request.h"
#include "trace/event.h"

/* Whether it communicates or waits. No other call is in a trace. */
bool call_is_traced(const struct call *call);

void event_of_call(const struct call *call, struct event *event);
void record_event(const struct event *event);

/* A blocking receive or a probe has got this message. */
void record_match(const struct call *call, const MPI_Status *status);

/* Of any other blocking call. It has a status if it may have filled less than its buffer. */
void record_result(const struct call *call, const MPI_Status *status);

void record_pick(const struct call *call, int position);
void record_start(struct request_private *request);
void record_completion(const struct request_private *request, const MPI_Status *status);

#endif
