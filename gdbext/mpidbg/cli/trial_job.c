/* The job of `mpidbg doctor`. It has one harmless mistake, which takes two ranks to see. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank, size, sent = 0;
  float received;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size > 1 && rank == 0)
    MPI_Send(&sent, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD);
  if (size > 1 && rank == size - 1)
    MPI_Recv(&received, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  if (rank == 0)
    printf("world of %d\n", size);
  return 0;
}
