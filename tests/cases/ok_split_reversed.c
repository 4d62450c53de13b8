// ranks=3 expect=clean
/* Two halves, the larger in reverse order, each with a collective of its own. */
#include <mpi.h>
int main(int argc, char **argv) {
  int rank, one = 1, sum;
  MPI_Comm half;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0, -rank, &half);
  if (rank == 0)
    MPI_Barrier(half);
  else
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, half);
  MPI_Comm_free(&half);
  MPI_Finalize();
}
