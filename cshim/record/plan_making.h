/* Decides which calls get a plan, and makes it from what the call has just worked out. */
#ifndef MPIDBG_RECORD_PLAN_MAKING_H
#define MPIDBG_RECORD_PLAN_MAKING_H

#include "record/plan.h"

/* In place of call_forward(), for a call that had none to follow. It may get one for next time. */
void plan_forward(struct call *call, const uint64_t *key, size_t words);

#endif
