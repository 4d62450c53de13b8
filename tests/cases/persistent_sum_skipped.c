// ranks=2 expect=deadlock mpi=mpich
/* Rank 1 skips the last round of a persistent collective, and waits for its result instead. */
#include <mpi.h>
int main(int argc, char **argv) {
  int rank, part = 1, sum = 0;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce_init(&part, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int round = 0; round < 3 - rank; round++) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // BUG
  }
  if (rank == 0)
    MPI_Send(&sum, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(&sum, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  MPI_Finalize();
}
