/* Rank 1 writes a log at each step, and the other ranks wait for that. It runs for a minute. */
#include <mpi.h>
#include <unistd.h>

static void write_log(void) {
  usleep(200000); // stands for a slow disk
}

int main(int argc, char **argv) {
  int rank;
  double residual = 1, largest;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 300; step++) {
    if (rank == 1)
      write_log();
    MPI_Allreduce(&residual, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
