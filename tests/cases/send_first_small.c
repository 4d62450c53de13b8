// ranks=2 expect=unsafe-send
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int rank, n = argc > 1 ? atoi(argv[1]) : 1; /* pass 2000 to make it hang */
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int *out = calloc(n, sizeof *out), *in = calloc(n, sizeof *in);
  out[0] = 10 + rank;
  MPI_Send(out, n, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD); // BUG both ranks send first and rely on buffering
  MPI_Recv(in, n, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  printf("rank %d got %d (want %d)\n", rank, in[0], 11 - rank);
  free(out);
  free(in);
  MPI_Finalize();
  return 0;
}
