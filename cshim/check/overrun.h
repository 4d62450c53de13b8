/* Buffers that reach outside their heap block or static variable. Callers hold the lock. */
#ifndef MPIDBG_CHECK_OVERRUN_H
#define MPIDBG_CHECK_OVERRUN_H

#include "record/buffer.h"

/* Before MPI gets the argument. */
void overrun_check(const struct call *call, struct buffer_argument *argument,
                   const struct footprint *footprint);

/* For a argument without a footprint, which a null pointer has none of. */
void overrun_check_null(const struct call *call, const struct buffer_argument *argument);

/* Settles an oversized receive, now that the length of its message is known. */
void overrun_settle(struct mpidbg_observation seen, const struct buffer_argument *argument,
                    int64_t received);

#endif
