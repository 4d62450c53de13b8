// ranks=2 expect=clean
/* A receive for each column of a matrix, all completed by one long MPI_Waitall. It takes 0.1 s natively.
   Run it with both cores loaded too. */
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  enum { COLUMNS = 20000, ROWS = 16 };
  int rank;
  MPI_Datatype column;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *matrix = calloc(COLUMNS * ROWS, sizeof *matrix);
  MPI_Request *requests = malloc(COLUMNS * sizeof *requests);
  MPI_Type_vector(ROWS, 1, COLUMNS, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  for (int i = 0; rank == 1 && i < COLUMNS; i++)
    MPI_Irecv(matrix + i, 1, column, 0, 0, MPI_COMM_WORLD, requests + i);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; rank == 0 && i < COLUMNS; i++)
    MPI_Send(matrix + i, 1, column, 1, 0, MPI_COMM_WORLD);
  if (rank == 1)
    MPI_Waitall(COLUMNS, requests, MPI_STATUSES_IGNORE);
  free(matrix);
  free(requests);
  MPI_Finalize();
}
