// ranks=2 expect=unreceived-message
#include <cstdio>
#include <mpi.h>
struct Dispatcher {
  ~Dispatcher() {
    int stop = -1;
    MPI_Send(&stop, 1, MPI_INT, 1, 77, MPI_COMM_WORLD); // BUG the worker never enters its command loop
  }
};
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    Dispatcher d;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  printf("rank %d done\n", rank);
  MPI_Finalize();
}
