// ranks=2 expect=deadlock
#include <cstdio>
#include <mpi.h>
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int first = 100, span = 50;
  for (int step = 0; step < 60; step++) {
    int out = step, in;
    MPI_Request rq;
    MPI_Isend(&out, 1, MPI_INT, 1 - rank, first + step % span, MPI_COMM_WORLD, &rq);
    MPI_Recv(&in, 1, MPI_INT, 1 - rank, first + step, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG only the send tag wraps
    MPI_Wait(&rq, MPI_STATUS_IGNORE);
  }
  puts("finished");
  MPI_Finalize();
}
