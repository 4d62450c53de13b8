// ranks=2 expect=clean
/* Persistent requests with writes between starts; a freed active send, reused after an acknowledgement. */
#include <mpi.h>
#include <stddef.h>
static int once[5000];
int main(int argc, char **argv) {
  int rank, out, in, bad = 0;
  MPI_Request rq[2], loose;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Recv_init(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &rq[0]);
  MPI_Send_init(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &rq[1]);
  for (int step = 0; step < 10; step++) {
    out = step;
    in = -1;
    MPI_Startall(2, rq);
    MPI_Waitall(2, rq, MPI_STATUSES_IGNORE);
    bad += in != step;
  }
  MPI_Wait(&rq[0], MPI_STATUS_IGNORE); /* inactive: returns at once */
  MPI_Request_free(&rq[0]);
  MPI_Request_free(&rq[1]);
  if (rank == 0) {
    once[4999] = 8;
    MPI_Isend(once, 5000, MPI_INT, 1, 1, MPI_COMM_WORLD, &loose);
    MPI_Request_free(&loose);
    MPI_Recv(NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    once[4999] = 0;
  } else {
    MPI_Recv(once, 5000, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD);
    bad += once[4999] != 8;
  }
  MPI_Finalize();
  return bad;
}
