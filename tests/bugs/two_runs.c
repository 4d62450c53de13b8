/* Diffusion in a ring of rows. Its first argument plants a fault, and the second is the number of steps. */
#include <fenv.h>
#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 12, COLUMNS = 300 };

static int rank, size, rows, step;
static const char *fault;
static double heat[ROWS + 2][COLUMNS], dye[ROWS + 2][COLUMNS];

static int has(const char *name) { return !strcmp(fault, name); }

static void exchange(double (*field)[COLUMNS]) {
  int up = (rank + size - 1) % size, down = (rank + 1) % size;
  MPI_Request requests[4];
  MPI_Irecv(field[0], COLUMNS, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[0]); // first_call
  MPI_Irecv(field[rows + 1], COLUMNS, MPI_DOUBLE, down, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(field[rows], COLUMNS, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[2]); // send_down
  MPI_Isend(field[1], COLUMNS, MPI_DOUBLE, up, 1, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void diffuse(double (*field)[COLUMNS]) {
  static double next[ROWS + 2][COLUMNS];
  for (int i = 1; i <= rows; i++)
    for (int j = 0; j < COLUMNS; j++)
      next[i][j] = 0.8 * field[i][j] + 0.1 * (field[i - 1][j] + field[i + 1][j]);
  memcpy(field[1], next[1], rows * sizeof *field);
}

static double norm(double (*field)[COLUMNS]) {
  double sum = 0;
  for (int i = 1; i <= rows; i++)
    for (int j = 0; j < COLUMNS; j++)
      sum += field[i][j] * field[i][j];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // norm
  return sum;
}

/* These differ between any two runs, and the next with the number of ranks. */
static void report(double seconds) {
  double least, most, sum, square = seconds * seconds;
  MPI_Reduce(&seconds, &least, 1, MPI_DOUBLE, MPI_MIN, 0, MPI_COMM_WORLD); // timing
  MPI_Reduce(&seconds, &most, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
  MPI_Reduce(&seconds, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  MPI_Reduce(&square, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
}

static void report_shares(void) {
  double least, most, share = rows * 0.37;
  MPI_Reduce(&share, &least, 1, MPI_DOUBLE, MPI_MIN, 0, MPI_COMM_WORLD);
  MPI_Reduce(&share, &most, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
}

/* Tracing must not raise a flag, or spring a trap, with numbers that the program only passes on. */
static void pass_odd_numbers(void) {
  double odd[16] = {INFINITY, 1e308, 0, 0, -INFINITY, 1e308, 1e-320};
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_OVERFLOW);
  MPI_Bcast(odd, 16, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  fedisableexcept(FE_ALL_EXCEPT);
  if (fetestexcept(FE_INVALID | FE_OVERFLOW))
    abort();
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  fault = argv[1];
  rows = ROWS / size;
  pass_odd_numbers();
  double began = MPI_Wtime(), chaos = 0.3, last = 0;
  for (int i = 0; i < rows * COLUMNS; i++) {
    heat[1][i] = 2 + sin(rank * rows * COLUMNS + i);
    dye[1][i] = 2 + cos(rank * rows * COLUMNS + i);
  }
  for (step = 1; step <= atoi(argv[2]); step++) {
    if (rank == 2 && step == 7)
      heat[rows][123] += has("element") ? 0.25 : has("rounding") ? 1e-14 : 0;
    if (has("first") && rank == 1 && step == 1)
      memset(heat[rows], 0, 16);
    if (has("killed") && rank == 1 && step == 7)
      raise(SIGKILL);
    if (!has("stale") || size == 1 || step != 7)
      exchange(heat);
    exchange(dye); // removed
    diffuse(heat);
    diffuse(dye);
    last = norm(heat); // step
    if (has("chaos")) {
      double part = (3.9 * chaos * (1 - chaos) + last * 1e-9) / size + (rank ? 0.1 : 0.1 * (1 - size));
      MPI_Allreduce(&part, &chaos, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // chaos
    }
  }
  report(MPI_Wtime() - began);
  report_shares();
  if (!rank)
    printf("norm %.12g\n", last);
  MPI_Finalize();
}
