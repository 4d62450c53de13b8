/* The count lives in a frame that is gone before the send is waited for. */
#include <mpi.h>

static void announce(int items, MPI_Request *request) {
  int count = items;
  MPI_Isend(&count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, request);
}

int main(int argc, char **argv) {
  int rank, count;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    announce(7, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(&count, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
