/* Both ranks agree on MPI_INT, so MPI sees nothing wrong, and adds only half of each long. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  long cells = 3000000000;
  MPI_Init(&argc, &argv);
  MPI_Allreduce(MPI_IN_PLACE, &cells, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%ld cells\n", cells);
  MPI_Finalize();
  return 0;
}
