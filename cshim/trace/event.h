/* An event of a trace before it is written, or after it is read: see contract/trace.h. */
#ifndef MPIDBG_TRACE_EVENT_H
#define MPIDBG_TRACE_EVENT_H

#include "base/shim.h"
#include "contract/trace.h"
#include "trace/coding.h"

struct event {
  struct mpidbg_shape shape;
  uint64_t call; /* its number in calls.h */
  uint64_t words[MPIDBG_WORD_COUNT];
};

/* How far this rank has come. Only the traced thread uses it. */
struct progress {
  uint64_t calls, wildcards, picks, sends;
  uint64_t idle_polls; /* since the latest event */
};

enum { WILDCARD_MARKS = MPIDBG_MARK_ANY_SOURCE | MPIDBG_MARK_ANY_TAG };

#endif
