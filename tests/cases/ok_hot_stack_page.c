// ranks=2 expect=clean
/* Pending stack buffers sit beside a counter written 20 million times. */
#include <mpi.h>
int main(int argc, char **argv) {
  struct {
    int in;
    volatile int hot;
    int out;
  } __attribute__((aligned(16))) s = {-1, 0, 0};
  int rank;
  MPI_Request rq[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  s.out = rank + 40;
  MPI_Irecv(&s.in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &rq[0]);
  MPI_Isend(&s.out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &rq[1]);
  for (int i = 0; i < 20000000; i++)
    s.hot++;
  MPI_Waitall(2, rq, MPI_STATUSES_IGNORE);
  MPI_Finalize();
  return s.in != 41 - rank || s.hot != 20000000;
}
