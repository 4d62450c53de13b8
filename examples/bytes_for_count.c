/* The count is in elements, and is given in bytes. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int bytes = 10 * sizeof(double);
  double *row = calloc(1, bytes);
  MPI_Bcast(row, bytes, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
