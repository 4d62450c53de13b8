/* Each rank should put its number into a slot of its own, but ranks 1 and 2 work out the same. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, *slots;
  MPI_Win win;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &slots, &win);
  MPI_Win_fence(0, win);
  MPI_Put(&rank, 1, MPI_INT, 0, (rank + 1) / 2, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
