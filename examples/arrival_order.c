/* Rank 0 takes the parts to arrive in the order of the ranks, as they nearly always do. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, size, part, misplaced = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    for (int from = 1; from < size; from++) {
      MPI_Recv(&part, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      misplaced += part != from;
    }
    printf("%d parts are misplaced\n", misplaced);
  } else {
    usleep(rank * 50000); /* later ranks have more to compute */
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return misplaced > 0;
}
