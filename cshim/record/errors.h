/* What MPI's errors mean for the observations and the counts. Without the lock, unless it says so.
 */
#ifndef MPIDBG_RECORD_ERRORS_H
#define MPIDBG_RECORD_ERRORS_H

#include "mpi/binding.h"
#include "mpi/call.h"

bool errors_is_truncation(int code);

/* Reports it with the code and MPI's text for that. */
void errors_report(struct mpidbg_observation seen, int code);

/* After a call that communicates has returned an error. `status` is NULL unless it receives. */
void errors_returned(const struct call *call, int code, const MPI_Status *status);

/* Before a handler of the program's, which may leave by longjmp or an exception. */
void errors_before_handler(const struct call *call, int code);

/* Within a change: a request's wait has returned an error. `status` is NULL where there is none
 * that is surely its own. */
void errors_request_failed(uint32_t index, int code, const MPI_Status *status);

#endif
