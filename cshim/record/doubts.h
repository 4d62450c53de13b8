/* Tells readers where the counts may be wrong, so that they accuse nobody there. A doubt is a
 * counter with a cause (see contract/counts.h), and is never withdrawn. Callers have called
 * change_begin(), unless it says otherwise. */
#ifndef MPIDBG_RECORD_DOUBTS_H
#define MPIDBG_RECORD_DOUBTS_H

#include "mpi/call.h"

/* A receive or a send of which the program will not learn whether it took place. */
void doubt_message(const struct mpidbg_arguments *arguments, enum mpidbg_role role, uint32_t site,
                   enum mpidbg_cause cause);

/* Something happened on the communicator that the counters do not show. */
void doubt_comm(uint32_t comm, enum mpidbg_counter_kind kind, enum mpidbg_cause cause);

/* Calls on a communicator without an identity. `times` is 1, or -1 to take one back. */
void doubt_uncounted(uint32_t comm, int64_t times);

/* Without the lock: a call that communicates was made within another. */
void doubt_nested_call(const struct call *call, unsigned id, uint64_t comm_key,
                       enum mpidbg_counter_kind kind);

/* Likewise, for one that synchronises a window. */
void doubt_nested_sync(const struct call *call, unsigned id, uint64_t window_key);

#endif
