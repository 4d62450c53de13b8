/* Each argument names a mistake to make, in that order. */
#include "gate.h"

#include <mpi.h>
#include <string.h>

static int rank;

static void old(void) {
  int value = 0;
  MPI_Request request;
  MPI_Isend(&value, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &request); // old
  MPI_Recv(&(int){0}, 1, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  value = 1;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void new (void) {
  int value = 0;
  MPI_Request request;
  MPI_Isend(&value, 1, MPI_INT, 0, 2, MPI_COMM_SELF, &request); // new
  MPI_Recv(&(int){0}, 1, MPI_INT, 0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  value = 1;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void mismatch(void) {
  int whole = 0;
  float real = 0;
  if (rank == 0)
    MPI_Bcast(&whole, 1, MPI_INT, 0, MPI_COMM_WORLD);
  else
    MPI_Bcast(&real, 1, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

static void warning(void) {
  MPI_Request request;
  MPI_Irecv(&rank, 0, MPI_INT, 0, 3, MPI_COMM_SELF, &request);
  MPI_Cancel(&request);
}

static void deadlock(void) {
  MPI_Recv(&(int){0}, 1, MPI_INT, 1 - rank, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // deadlock
}

static void pause_at_gate(void) {
  say_ready();
  pass_gate("go");
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*make)(void);
  } steps[] = {{"old", old}, {"new", new}, {"mismatch", mismatch}, {"warning", warning}, {"deadlock", deadlock}, {"gate", pause_at_gate}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 1; i < argc; i++)
    for (size_t j = 0; j < sizeof steps / sizeof *steps; j++)
      if (strcmp(argv[i], steps[j].name) == 0)
        steps[j].make();
  MPI_Finalize();
  return 0;
}
