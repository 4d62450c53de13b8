// ranks=3 expect=clean
/* Two sends from one buffer, which is also read while they are pending. */
#include <mpi.h>
#include <stdlib.h>
#define N 30000
int main(int argc, char **argv) {
  int rank;
  double sum = 0;
  MPI_Request rq[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *a = calloc(N, sizeof *a);
  if (rank == 0) {
    for (int i = 0; i < N; i++)
      a[i] = 2;
    MPI_Isend(a, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &rq[0]);
    MPI_Isend(a, N, MPI_DOUBLE, 2, 0, MPI_COMM_WORLD, &rq[1]);
    for (int i = 0; i < N; i++)
      sum += a[i];
    MPI_Waitall(2, rq, MPI_STATUSES_IGNORE);
  } else {
    MPI_Recv(a, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++)
      sum += a[i];
  }
  free(a);
  MPI_Finalize();
  return sum != 2.0 * N;
}
