/* Rank 1 waits for a tag that rank 0 never uses, and everyone else waits for rank 1. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, edge = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    MPI_Send(&edge, 1, MPI_INT, 1, 100, MPI_COMM_WORLD);
  if (rank == 1)
    MPI_Recv(&edge, 1, MPI_INT, 0, 150, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
