/* The first and the last rank disagree about a type, and then all wait for their left neighbour. */
#include "gate.h"

#include <mpi.h>

int main(int argc, char **argv) {
  int rank, size, whole = 0;
  float real;
  MPI_Status status;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0)
    MPI_Send(&whole, 1, MPI_INT, size - 1, 1, MPI_COMM_WORLD); // sent
  if (rank == size - 1)
    MPI_Recv(&real, 1, MPI_FLOAT, 0, 1, MPI_COMM_WORLD, &status); // received
  MPI_Barrier(MPI_COMM_WORLD);
  say_ready();
  MPI_Recv(&whole, 1, MPI_INT, (rank + size - 1) % size, 2, MPI_COMM_WORLD, &status); // ring
  MPI_Finalize();
  return 0;
}
