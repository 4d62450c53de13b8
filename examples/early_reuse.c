/* Rank 0 puts the next step's values into a buffer that it is still sending. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank;
  double edge[3] = {1, 2, 3};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    MPI_Request request;
    MPI_Isend(edge, 3, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
    puts("Sending. Press Enter to go on.");
    fflush(stdout);
    getchar();
    edge[1] = 20;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(edge, 3, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
