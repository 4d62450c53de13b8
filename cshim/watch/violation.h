/* Turns an access to a watched buffer into an observation. */
#ifndef MPIDBG_WATCH_VIOLATION_H
#define MPIDBG_WATCH_VIOLATION_H

#include "base/ranges.h"
#include "watch/instruction.h"

struct violation {
  uint32_t buffer; /* 0: none */
  enum access access;
  int64_t byte;
  bool exact; /* the instruction has not run yet */
  uint64_t request;
};

/* For an access by the calling thread. With the lock. */
struct violation violation_find(struct range range, enum access access, bool exact);

/* Without the lock. The buffer is no longer watched afterwards, so the instruction can go ahead. */
void violation_report(const struct violation *violation, ucontext_t *context);

#endif
