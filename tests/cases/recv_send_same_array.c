// ranks=2 expect=buffer-overlap
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
  int rank, token[4];
  MPI_Request rq;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 4; i++)
    token[i] = 100 + rank;
  MPI_Irecv(token, 4, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &rq);
  if (rank == 1)
    MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(token, 4, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD); // BUG sends from a pending receive's buffer
  if (rank == 0)
    MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&rq, MPI_STATUS_IGNORE);
  printf("rank %d got %d (want %d)\n", rank, token[0], 101 - rank);
  MPI_Finalize();
  return 0;
}
