/* Each rank smooths a row with its neighbour's. With any argument, rank 2 spoils one value. */
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 300 };

int main(int argc, char **argv) {
  int rank, size;
  double row[CELLS], above[CELLS], total;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  for (int i = 0; i < CELLS; i++)
    row[i] = rank + 0.01 * i;
  for (int step = 1; step <= 20; step++) {
    MPI_Request request;
    MPI_Irecv(above, CELLS, MPI_DOUBLE, previous, 0, MPI_COMM_WORLD, &request);
    MPI_Send(row, CELLS, MPI_DOUBLE, next, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < CELLS; i++)
      row[i] = (row[i] + above[i]) / 2;
    if (argc > 1 && rank == 2 && step == 6)
      row[123] += 0.25;
  }
  MPI_Reduce(&row[123], &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("total %g\n", total);
  MPI_Finalize();
  return 0;
}
