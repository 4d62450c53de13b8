/* The ranks join one reduction with two operations, and each gets an answer of its own. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, result;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    MPI_Allreduce(&rank, &result, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  else
    MPI_Allreduce(&rank, &result, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
