/* Four ranks hang, with something of every kind to show. */
#include "gate.h"
#include <mpi.h>

static void post(double *into, int from, int tag, MPI_Request *request) {
  MPI_Irecv(into, 5, MPI_DOUBLE, from, tag, MPI_COMM_WORLD, request); // HELPER
}

int main(int argc, char **argv) {
  int rank;
  int size;
  int token[3] = {0};
  double in[2][5];
  double grid[4][6] = {{0}};
  MPI_Request requests[3];
  MPI_Request none = MPI_REQUEST_NULL;
  MPI_Comm pair;
  MPI_Datatype column;
  MPI_Status status;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int left = (rank + size - 1) % size;
  int right = (rank + 1) % size;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &pair); // SPLIT
  MPI_Comm_set_name(pair, argc > 1 ? argv[1] : rank % 2 ? "odd" : "even");
  MPI_Type_vector(4, 1, 6, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  MPI_Sendrecv_replace(token, 3, MPI_INT, right, 5, left, 5, MPI_COMM_WORLD, &status);
  post(in[0], left, 7, &requests[0]);                           // FIRST
  post(in[1], MPI_ANY_SOURCE, 8, &requests[1]);                 // SECOND
  MPI_Issend(&grid[0][1], 1, column, 0, 9, pair, &requests[2]); // ISSEND
  MPI_Wait(&none, MPI_STATUS_IGNORE);
  say_ready();
  if (rank == 3)
    MPI_Barrier(MPI_COMM_WORLD);                 // BARRIER
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE); // WAITALL
  MPI_Finalize();
  return 0;
}
