/* An unsigned is received as an int, which does no harm in this run. */
#include <mpi.h>

int main(int argc, char **argv) {
  unsigned out = 1;
  int in;
  MPI_Init(&argc, &argv);
  MPI_Sendrecv(&out, 1, MPI_UNSIGNED, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
