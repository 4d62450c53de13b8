/* The sizes agree, so MPI delivers the bits of an int as a float. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, steps = 100;
  float limit;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    MPI_Send(&steps, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(&limit, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
