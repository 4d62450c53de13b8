/* Stands between a wrapper and MPI, where a call's arguments or results have to be changed or seen.
 * It takes the place of `call->real`, so a job that is not steered pays nothing for it, and readers
 * see the rank inside the program's own call. */
#ifndef MPIDBG_TRACE_INTERPOSER_H
#define MPIDBG_TRACE_INTERPOSER_H

#include "record/request.h"

void interposer_init(void);

/* At the events of mpi/events.h, with or without the lock as they come. */
void steer_call(struct call *call);
void steer_return(const struct call *call, const MPI_Status *status);
void steer_start(struct request_private *request);
void steer_completion(const struct request_private *request, const MPI_Status *status);

#endif
