/* Correct. Each launch does the collective that its argument names, so that ranks of two launches
 * disagree if they are taken for one job. */
#include "gate.h"
#include "scenarios.h"

static const char *program;

static void broadcast(void) { MPI_Bcast(&other, 1, MPI_INT, 0, WORLD); }

static void reduce(void) { MPI_Allreduce(MPI_IN_PLACE, &other, 1, MPI_INT, MPI_SUM, WORLD); }

static void wait_for_the_test(void) {
  say_ready();
  pass_gate("go");
}

static void broadcast_and_wait(void) {
  broadcast();
  wait_for_the_test();
}

static void reduce_and_wait(void) {
  reduce();
  wait_for_the_test();
}

static void spawn(void) {
  MPI_Comm children[2];
  char *arguments[] = {"spawned", NULL};
  broadcast();
  for (int i = 0; i < 2; i++)
    MPI_Comm_spawn(program, arguments, size, MPI_INFO_NULL, 0, WORLD, &children[i], MPI_ERRCODES_IGNORE);
  for (int i = 0; i < 2; i++) {
    MPI_Barrier(children[i]);
    MPI_Comm_disconnect(&children[i]);
  }
}

static void spawned(void) {
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  reduce();
  MPI_Barrier(parent);
  MPI_Comm_disconnect(&parent);
}

/* Wrong: each waits for the other. */
static void deadlock(void) {
  say_ready();
  MPI_Recv(&size, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  static const struct scenario scenarios[] = {SCENARIO(broadcast),       SCENARIO(reduce), SCENARIO(broadcast_and_wait),
                                              SCENARIO(reduce_and_wait), SCENARIO(spawn),  SCENARIO(spawned),
                                              SCENARIO(deadlock)};
  program = argv[0];
  return run_scenario(argc, argv, scenarios, sizeof scenarios / sizeof *scenarios);
}
