/* The last cell of each rank lies past the end of its array. The allocator has a few bytes to spare
 * there, so nothing goes wrong until the number of cells changes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int cells = 25;
  double mass = 0, *density = malloc(cells * sizeof *density);
  for (int i = 1; i <= cells; i++)
    density[i] = 1.0 / i;
  for (int i = 1; i <= cells; i++)
    mass += density[i];
  MPI_Allreduce(MPI_IN_PLACE, &mass, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  printf("mass %g\n", mass);
  free(density);
  MPI_Finalize();
}
