// ranks=2 expect=clean
/* The root broadcasts typed fields from one line; the others receive each type on a line of its own. */
#include <mpi.h>
int main(int argc, char **argv) {
  int rank;
  static union {
    double reals[64];
    int whole[64];
  } field;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 46; i++) {
    int n = 1 + i / 2, is_int = i % 2;
    if (rank == 0)
      MPI_Bcast(&field, n, is_int ? MPI_INT : MPI_DOUBLE, 0, MPI_COMM_WORLD);
    else if (is_int)
      MPI_Bcast(field.whole, n, MPI_INT, 0, MPI_COMM_WORLD);
    else
      MPI_Bcast(field.reals, n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
