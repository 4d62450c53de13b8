// ranks=3 expect=clean
/* One rank computes for 8 s without calling MPI while the rest sit in a barrier. */
#include <mpi.h>
#include <time.h>
static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}
int main(int argc, char **argv) {
  int rank;
  volatile double x = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1)
    for (double end = now() + 8; now() < end;)
      for (int i = 0; i < 100000; i++)
        x += 1e-9;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return x < 0;
}
