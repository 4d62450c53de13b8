/* A rank's neighbours, in the order of the blocks of a neighbourhood collective. */
#ifndef MPIDBG_COMMS_TOPOLOGY_H
#define MPIDBG_COMMS_TOPOLOGY_H

#include "contract/records.h"
#include "mpi/binding.h"

struct topology {
  int sources, destinations;
  uint64_t absent;      /* one bit for each MPI_PROC_NULL at a Cartesian edge */
  struct scratch ranks; /* the sources, then the destinations. Empty when out of memory */
  struct mpidbg_grid grid;
};

/* Asks MPI, so not with the lock. Release `ranks` afterwards. */
struct topology topology_of(MPI_Comm comm, int rank);

#endif
