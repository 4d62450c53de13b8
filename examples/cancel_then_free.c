/* MPI_Cancel only asks. Until the wait, a message may still arrive in the buffer. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Request request;
  MPI_Init(&argc, &argv);
  int *inbox = malloc(100 * sizeof *inbox);
  MPI_Irecv(inbox, 100, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  free(inbox);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
