/* When the checks of level `check` run. Callers hold the lock. */
#ifndef MPIDBG_CHECK_CHECKS_H
#define MPIDBG_CHECK_CHECKS_H

#include "mpi/binding.h"
#include "record/buffer.h"

/* Before MPI sees the call's buffers. */
void check_buffers(const struct call *call);

/* When a request becomes active, before it claims its buffers. */
void check_activation(uint32_t request, const struct call *call);

/* When the program learns that it is complete. `call` is NULL within another call, and `received`
 * is negative where the length of the message is not known. */
void check_completion(uint32_t request, const struct call *call, int64_t received);

/* After a blocking receive. This one takes the lock itself, if it has anything to say. */
void check_reception(const struct call *call, const MPI_Status *status);

/* Whatever is still pending has had its last chance. */
void check_finalize(const struct call *call);

/* If the buffer's frame has returned, reports that, drops its claim and returns true. */
bool check_scope(uint32_t buffer, const struct trace *now, uint32_t site);

#endif
