// ranks=2 expect=deadlock
#include <mpi.h>
int main(int argc, char **argv) {
  int rank, order;
  MPI_Comm between, merged;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 5, &between);
  if (rank == 1)
    MPI_Recv(&order, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  else
    MPI_Intercomm_merge(between, 0, &merged); // BUG rank 1 waits for an order first
  MPI_Finalize();
}
