/* A correct program to step through: heat spreads along a rod, of which each rank has a piece. */
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 8, STEPS = 100 };

static void exchange(double *rod, int rank, int size) {
  int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  MPI_Send(&rod[CELLS], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD);
  MPI_Recv(&rod[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(&rod[1], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD);
  MPI_Recv(&rod[CELLS + 1], 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double relax(double *rod) {
  double before = rod[0], heat = 0;
  for (int i = 1; i <= CELLS; i++) {
    double next = (before + 2 * rod[i] + rod[i + 1]) / 4;
    before = rod[i];
    heat += rod[i] = next;
  }
  return heat;
}

int main(int argc, char **argv) {
  int rank, size;
  double rod[CELLS + 2] = {0}, heat = 0, total;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  rod[0] = rank == 0 ? 100 : 0;
  for (int step = 0; step < STEPS; step++) {
    exchange(rod, rank, size);
    heat = relax(rod);
  }
  MPI_Reduce(&heat, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("total heat: %.1f\n", total);
  MPI_Finalize();
  return 0;
}
