// Prints what looks like gdb's own records. Rank 0 has more to do after the others have exited.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int add(int total, int step) {
  return total + step; // adds
}

int main(int argc, char **argv) {
  int rank, total = 0, last = getpid();
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  printf("^done,\"\\\xff\n*stopped, and no end of line");
  fflush(stdout);
  MPI_Bcast(&last, 1, MPI_INT, 1, MPI_COMM_WORLD);
  for (int step = 1; step <= 3; step++) {
    MPI_Barrier(MPI_COMM_WORLD); // meets
    total = add(total, step);    // calls
  }
  MPI_Finalize();
  char alive[32]; // a zombie has no folder, and Hydra may leave one
  (void)sprintf(alive, "/proc/%d/cwd", last);
  while (rank == 0 && access(alive, F_OK) == 0)
    usleep(10000);
  fprintf(stderr, "rank %d has %d\n", rank, total);
}
