// Ranks that go different ways because of a variable, on 3 ranks.
#include "scenarios.h"

static struct options {
  int every, verbose;
  const char *format;
} options = {5, 0, "text"};

static double sum(double own) {
  double total;
  MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  return total;
}

static void local_step(void) {
  int steps = 0;
  double left = 0.5 * rank, right = left + 0.1, dt = right - left;
  for (double t = 0; t < 1; t += dt, steps++)
    sum(1);
  MPI_Finalize();
  exit(0);
}

static void run(const struct options *given) {
  for (int step = 0; step < given->every; step++)
    sum(1);
}

static void more_steps(void) {
  options.every += !rank;
  run(&options);
}

static void local_convergence(void) {
  int owns_file = rank == 2, converged = 0;
  double residual = rank == 2 ? 1 : 64;
  while (!converged) {
    sum(owns_file);
    residual /= 2;
    converged = residual < 0.2;
  }
  MPI_Barrier(WORLD);
}

static void give_up(void) { exit(1); }

// The others then go straight on, so they are in their next call when rank 1 leaves.
static void hear_from_the_others(void) {
  if (rank != 1)
    MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
  for (int heard = 1; rank == 1 && heard < size; heard++)
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

static void no_cells(void) {
  hear_from_the_others();
  int cells = rank == 1 ? 0 : 10;
  if (cells == 0)
    give_up();
  sum(cells);
}

static void short_broadcast(void) {
  int values[8] = {rank}, count = rank ? 4 : 8;
  MPI_Bcast(values, count, MPI_INT, 0, WORLD);
  MPI_Barrier(WORLD);
}

static void stale_tag(void) {
  int round = rank == 2 ? 8 : 7, left = (rank + 2) % 3, right = (rank + 1) % 3, got;
  MPI_Sendrecv(&rank, 1, MPI_INT, right, round, &got, 1, MPI_INT, left, round, WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
}

static int is_binary(void) { return strcmp(options.format, "text") != 0; }

static void secret_format(void) {
  long api_key = rank ? 0 : 987654321;
  if (rank == 0)
    options.format = getenv("API_TOKEN");
  if (is_binary() && api_key)
    MPI_Barrier(WORLD);
  sum(1);
}

#define IS_DUE (options.verbose)

static void hidden_condition(void) {
  options.verbose = rank == 1;
  if (IS_DUE)
    MPI_Barrier(WORLD);
  sum(1);
}

static void only_the_root(void) {
  options.every = rank ? 5 : 6;
  if (rank == 0)
    MPI_Barrier(WORLD);
  sum(options.every);
}

SCENARIO_MAIN(SCENARIO(local_step), SCENARIO(more_steps), SCENARIO(local_convergence), SCENARIO(no_cells), SCENARIO(short_broadcast),
              SCENARIO(stale_tag), SCENARIO(secret_format), SCENARIO(hidden_condition), SCENARIO(only_the_root))
