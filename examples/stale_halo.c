/* A drop of dye spreads over a plate, of which each rank has a block. The result is wrong, because
   exchange() never fills the ghost cells on a block's left side. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 16, COLUMNS = 24, STEPS = 200 };

static double dye[ROWS + 2][COLUMNS + 2]; /* with one layer of ghost cells */

static void exchange(MPI_Comm grid, MPI_Datatype column) {
  int up, down, left, right;
  MPI_Cart_shift(grid, 0, 1, &up, &down);
  MPI_Cart_shift(grid, 1, 1, &left, &right);
  MPI_Sendrecv(&dye[1][1], COLUMNS, MPI_DOUBLE, up, 0, &dye[ROWS + 1][1], COLUMNS, MPI_DOUBLE, down,
               0, grid, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&dye[ROWS][1], COLUMNS, MPI_DOUBLE, down, 1, &dye[0][1], COLUMNS, MPI_DOUBLE, up, 1,
               grid, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&dye[1][1], 1, column, left, 2, &dye[1][COLUMNS + 1], 1, column, right, 2, grid,
               MPI_STATUS_IGNORE);
}

static void spread(void) {
  static double old[ROWS + 2][COLUMNS + 2];
  memcpy(old, dye, sizeof old);
  for (int i = 1; i <= ROWS; i++)
    for (int j = 1; j <= COLUMNS; j++)
      dye[i][j] = (old[i][j] + old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 5;
}

int main(int argc, char **argv) {
  int rank, size, blocks[2] = {0, 0}, periodic[2] = {0, 0};
  MPI_Comm grid;
  MPI_Datatype column;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 2, blocks);
  MPI_Cart_create(MPI_COMM_WORLD, 2, blocks, periodic, 0, &grid);
  MPI_Comm_rank(grid, &rank);
  MPI_Type_vector(ROWS, 1, COLUMNS + 2, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  if (rank == 0)
    dye[ROWS - 2][COLUMNS - 4] = 1000;
  for (int step = 0; step < STEPS; step++) {
    exchange(grid, column);
    spread();
  }
  if (rank == size - 1)
    printf("dye in the last block's corner: %.3f\n", dye[1][1]);
  MPI_Type_free(&column);
  MPI_Comm_free(&grid);
  MPI_Finalize();
  return 0;
}
