/* Messages that MPI_Mprobe has matched and no receive has taken. Each has a request's record. */
#ifndef MPIDBG_RECORD_MATCHED_MESSAGE_H
#define MPIDBG_RECORD_MATCHED_MESSAGE_H

#include "mpi/binding.h"
#include "mpi/call.h"

/* After the probe. No lock. */
void message_matched(struct call *call, MPI_Message message, const MPI_Status *status);

/* Makes the message the call's source. With the lock. */
void message_take(struct call *call, MPI_Message message);

/* A callback receives a message that the program has matched, which will not be counted. No lock.
 */
void message_take_nested(const struct call *call, MPI_Message message);

#endif
