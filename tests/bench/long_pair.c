/* Four calls in each of argv[1] steps, with data that always changes. In step argv[2], the last rank gets a number wrong. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  enum { COUNT = 32 };
  int rank = 0, size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  long steps = strtol(argv[1], NULL, 10), wrong = strtol(argv[2], NULL, 10);
  double out[COUNT], in[COUNT];
  for (long step = 1; step <= steps; step++) {
    MPI_Request request;
    for (int i = 0; i < COUNT; i++)
      out[i] = 1.0 / (double)(step + i) + (step == wrong && rank == size - 1 && !i);
    MPI_Irecv(in, COUNT, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &request);
    MPI_Send(out, COUNT, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
