/* What an MPI_Status says about a message, as cheaply as the library allows. */
#ifndef MPIDBG_MPI_STATUS_H
#define MPIDBG_MPI_STATUS_H

#include "mpi/binding.h"

static inline bool status_is_cancelled(const MPI_Status *status) {
#ifdef OPEN_MPI
  return status->_cancelled;
#else
  int cancelled = 0;
  mpi.Test_cancelled(status, &cancelled);
  return cancelled;
#endif
}

static inline int64_t status_bytes(const MPI_Status *status) {
  if (status_is_cancelled(status))
    return 0;
#ifdef OPEN_MPI
  return (int64_t)status->_ucount;
#else
  MPI_Count bytes = 0;
  mpi.Get_elements_x(status, mpi.byte, &bytes);
  return bytes;
#endif
}

#endif
