// ranks=3 expect=collective-mismatch
#include <cstdio>
#include <mpi.h>
static void print_memory_use(double mine) {
  double total;
  MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  printf("memory: %g\n", total);
}
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    print_memory_use(1.5); // BUG the printing helper hides a collective
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
