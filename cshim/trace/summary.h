/* Sums up the data of a call or a result for its event: see enum mpidbg_word. One at a time, under
 * the lock. The program's floating-point flags and traps are left as they are. */
#ifndef MPIDBG_TRACE_SUMMARY_H
#define MPIDBG_TRACE_SUMMARY_H

#include "record/buffer.h"
#include "trace/event.h"

void summary_begin(struct event *event);

/* `received` is how much of it is filled, or negative for all. */
void summary_add(const struct buffer_argument *argument, int64_t received);

/* The event gets no data if some of it could not be read. */
void summary_end(void);

#endif
