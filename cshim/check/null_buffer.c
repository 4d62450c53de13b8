/* Null pointers for buffers that MPI will use. */
#include "mpi/events.h"
#include "record/buffer.h"
#include "record/observation.h"

SUBSCRIBER(null_buffer, on_buffer_without_bytes)
(const struct call *call, const struct buffer_argument *argument) {
  const struct mpidbg_datatype *datatype = datatype_at(argument->datatype);
  /* With displacements of its own, the pointer is MPI_BOTTOM. */
  if (argument->address || !datatype->size || datatype_private(argument->datatype)->scattered ||
      (argument->role == MPIDBG_ROLE_RECV && call->traits & CALL_TAKES_ANY_LENGTH))
    return;
  struct mpidbg_observation seen =
      observation_of_call(MPIDBG_OBSERVED_NULL_BUFFER, call, argument->role);
  observation_report(&seen);
}
