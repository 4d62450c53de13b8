// ranks=2 expect=buffer-scope
#include <cstdio>
#include <mpi.h>
__attribute__((noinline)) static MPI_Request announce(long base, int peer) {
  long offset = base + 512;
  MPI_Request rq;
  MPI_Isend(&offset, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &rq); // BUG offset dies when this function returns
  return rq;
}
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    MPI_Request rq = announce(1024, 1);
    MPI_Wait(&rq, MPI_STATUS_IGNORE);
  } else {
    long got;
    MPI_Recv(&got, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("got %ld (want 1536)\n", got);
  }
  MPI_Finalize();
}
