/* Another PMPI tool, to be preloaded beside the shim. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm) {
  barriers++;
  return PMPI_Barrier(comm);
}

int MPI_Finalize(void) {
  printf("profiler saw %d barrier\n", barriers);
  return PMPI_Finalize();
}
