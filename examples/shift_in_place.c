/* Each rank receives its neighbour's values into the array that it has yet to send. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  double values[4] = {0};
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Irecv(values, 4, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &request);
  MPI_Send(values, 4, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
