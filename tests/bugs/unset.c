// Heap memory that is used before it is set. A comment gives words that the line's finding must have.
#include "scenarios.h"

#include <math.h>

enum { CELLS = 100 };

static volatile double sink;
static volatile int last = CELLS - 1;

static void in_a_loop(void) {
  double *mass = malloc(CELLS * sizeof *mass), total = 0;
  for (int i = 0; i < last; i++)
    mass[i] = 1;
  for (int i = 0; i < CELLS; i++)
    total += mass[i]; // loop: element 99 of 100 was never set
  sink = total;
  free(mass);
}

static void in_floats(void) {
  float *speeds = malloc(CELLS * sizeof *speeds);
  for (int i = 0; i < last - 1; i++)
    speeds[i] = 1;
  sink = speeds[last - 1] * 3; // floats: element 98 of 100 was never set
  free(speeds);
}

static void after_growth(void) {
  double *history = calloc(10, sizeof *history);
  history = realloc(history, CELLS * sizeof *history);
  sink = history[9] + 1;
  sink = history[last - 89] - 1; // growth: element 10 of 100 was never set
  free(history);
}

static void in_a_reduction(void) {
  int *counts = malloc(CELLS * sizeof *counts), totals[CELLS];
  for (int i = 0; i < last; i++)
    counts[i] = i;
  MPI_Allreduce(counts, totals, CELLS, MPI_INT, MPI_SUM, WORLD); // integers: element 99 of 100 was never set
  free(counts);
}

static void many(void) {
  in_a_loop();
  in_floats();
  after_growth();
  in_a_reduction();
}

static void ghost_row(void) {
  double *edge = malloc(CELLS * sizeof *edge); // edge
  double ghost[CELLS];
  for (int i = 0; i < (rank == 1 ? 0 : CELLS); i++)
    edge[i] = 1;
  MPI_Sendrecv(edge, CELLS, MPI_DOUBLE, other, 0, ghost, CELLS, MPI_DOUBLE, other, 0, WORLD, MPI_STATUS_IGNORE); // sent
  sink = ghost[last] / 4;                                                                                        // ghost
  free(edge);
}

static void after_a_million_calls(void) {
  for (int turn = 0; turn < 1000000; turn++) {
    double *pair = malloc(2 * sizeof *pair);
    pair[0] = turn;
    MPI_Allreduce(pair, pair + 1, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
    free(pair);
  }
  in_a_loop();
}

SCENARIO_MAIN(SCENARIO(many), SCENARIO(ghost_row), SCENARIO(after_a_million_calls))
