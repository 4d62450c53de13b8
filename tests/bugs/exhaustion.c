/* Ranks that run out of memory under a limit of their own, and some that only seem to. */
#include "address_limit.h"
#include "gate.h"
#include "scenarios.h"

#include <signal.h>

enum { MIB = 1 << 20 };

static void wait_for_all(void) { MPI_Barrier(WORLD); }

static void killed(void) {
  pass_gate("go");
  for (int step = 0; step < 32; step++) {
    char *scratch = malloc(8 * MIB);
    if (rank == size - 1)
      memset(malloc(2 * MIB), 1, 2 * MIB); // LEAK
    free(scratch);
    wait_for_all();
  }
  if (rank == size - 1)
    raise(SIGKILL);
  wait_for_all();
}

static void null_pointer(void) {
  leave_room(64 * MIB);
  while (rank == 0) {
    char *block = malloc(MIB); // GROW
    block[8] = 1;              // USE
  }
  wait_for_all();
}

static void aborts(void) {
  volatile int cells = -1000;
  double *field = malloc(cells * sizeof *field); // NEGATIVE
  int has_failed = !field;
  MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_MAX, WORLD);
  if (has_failed)
    MPI_Abort(WORLD, 1);
}

/* Takes as much as it can get, and works with that. */
static void copes(void) {
  leave_room(96 * MIB);
  char *cache = NULL;
  for (size_t bytes = 1024L * MIB; !cache; bytes /= 2)
    cache = malloc(bytes);
  EXPECT(!realloc(cache, 1024L * MIB)); // OPTIONAL
  wait_for_all();
}

static void copes_and_crashes(void) {
  int *volatile nowhere = NULL;
  copes();
  if (rank == 0)
    *nowhere = 1; // UNRELATED
  wait_for_all();
}

static void copes_and_errs(void) {
  volatile size_t bytes = 1L << 55;
  char *volatile cache = malloc(bytes); // SPARE
  MPI_Send(&rank, 1, MPI_INT, size + !cache, 0, WORLD);
}

static void flood(void) {
  double values[24] = {0};
  if (rank == 0)
    leave_room(48 * MIB);
  wait_for_all();
  for (int step = 0; rank == 1 && step < 400000; step++)
    MPI_Send(values, 24, MPI_DOUBLE, 0, 0, WORLD); // FLOOD
  wait_for_all();
}

static void killed_unseen(void) {
  signal(SIGTERM, SIG_IGN); // so that they all end alike
  wait_for_all();
  if (rank == size - 1)
    raise(SIGKILL);
  wait_for_all();
}

/* Rank 0 takes the messages in while it waits for the last one. */
static void killed_in_flood(void) {
  pass_gate("go");
  double values[24] = {0};
  for (int step = 0; rank == 1 && step < 20000; step++)
    MPI_Send(values, 24, MPI_DOUBLE, 0, 0, WORLD); // AHEAD
  MPI_Sendrecv_replace(values, 1, MPI_DOUBLE, other, 1, other, 1, WORLD, MPI_STATUS_IGNORE);
  if (rank == 0)
    raise(SIGKILL);
  wait_for_all();
}

SCENARIO_MAIN(SCENARIO(killed), SCENARIO(null_pointer), SCENARIO(aborts), SCENARIO(copes_and_crashes), SCENARIO(flood),
              SCENARIO(copes_and_errs), SCENARIO(killed_in_flood), SCENARIO(killed_unseen))
