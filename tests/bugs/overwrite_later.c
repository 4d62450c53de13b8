/* Overwrites a send buffer once the test opens the gate; with "wait", only after the wait. */
#include "gate.h"
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv) {
  int rank;
  int out[4] = {1, 2, 3, 4};
  int in[4];
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Irecv(in, 4, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[0]);  // IRECV
  MPI_Isend(out, 4, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]); // ISEND
  say_ready();
  pass_gate("go");
  int copy[4];
  MPI_Recv(copy, 4, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  copy[0] += out[0];
  MPI_Send(copy, 4, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD);
  if (strcmp(argv[1], "wait") == 0)
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  if (rank == 1 && strcmp(argv[1], "read") == 0)
    copy[1] = in[2]; // READ
  else if (rank == 1)
    out[2] = 99; // WRITE
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  printf("got %d\n", in[0]);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize(); // FINALIZE
  return 0;
}
