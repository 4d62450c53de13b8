/* Buffers that share bytes, where one of them is being received into. Callers hold the lock. */
#ifndef MPIDBG_CHECK_OVERLAP_H
#define MPIDBG_CHECK_OVERLAP_H

#include "record/buffer.h"

/* Against the claims of pending requests. `current` is the operation that the argument belongs to.
 */
void overlap_check(const struct call *call, const struct mpidbg_operation *current,
                   struct buffer_argument *argument, const struct footprint *footprint);

/* The call's buffers against each other. */
void overlap_check_within(const struct call *call);

#endif
