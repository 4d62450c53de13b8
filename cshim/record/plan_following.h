/* Finds a call's plan, confirms that it holds, and copies the call's record from it. */
#ifndef MPIDBG_RECORD_PLAN_FOLLOWING_H
#define MPIDBG_RECORD_PLAN_FOLLOWING_H

#include "record/plan.h"

/* After call_begin(), in place of describing the call. False if there is no plan that holds. */
bool plan_follow(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                 size_t words);

/* Both of those, without any search, if the thread makes its calls in the same order as last time.
 * False, with nothing done, if it does not. */
bool plan_follow_next(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                      size_t words);

#endif
