// Rank 1 never sets the last cell of its edge, and rank 0 computes with it. It is usually 0.
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank;
  double ghost[8], flux = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *edge = malloc(8 * sizeof *edge);
  for (int i = 0; i < 7; i++)
    edge[i] = 1;
  if (rank == 1) {
    MPI_Send(edge, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(ghost, 8, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 8; i++)
      flux += ghost[i];
  }
  free(edge);
  MPI_Finalize();
}
