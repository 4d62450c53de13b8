// ranks=2 expect=buffer-write
#include <mpi.h>
#include <stdio.h>
#define N 20000
static double panel[N];
int main(int argc, char **argv) {
  int rank, done;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    MPI_Request rq;
    for (int i = 0; i < N; i++)
      panel[i] = 1.0;
    MPI_Issend(panel, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &rq); /* Intel MPI would complete an MPI_Isend at once */
    MPI_Test(&rq, &done, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++)
      panel[i] = 2.0; // BUG the flag from the test was never checked
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&rq, MPI_STATUS_IGNORE);
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(panel, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("got %g (want 1)\n", panel[N - 1]);
  }
  MPI_Finalize();
  return 0;
}
