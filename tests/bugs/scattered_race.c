/* All ranks take turns with one cell, in the order of a message. Then ranks 3 and 5 do not. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank = 0, size = 0, *cell = 0;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_lock_all(0, window);
  MPI_Recv(0, 0, MPI_INT, rank ? rank - 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_flush(0, window);
  MPI_Send(0, 0, MPI_INT, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 3 || rank == 5)
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window); // BUG
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Finalize();
}
