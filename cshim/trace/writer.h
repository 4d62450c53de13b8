/* Writes events to the trace, each after whatever it names for the first time. Callers hold the
 * lock. */
#ifndef MPIDBG_TRACE_WRITER_H
#define MPIDBG_TRACE_WRITER_H

#include "trace/event.h"

void trace_write(const struct event *event);

#endif
