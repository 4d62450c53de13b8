/* The last rank fails as the first argument says. The others wait until it is gone, and then fail as the second one says. */
#include "gate.h"

#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void lead(const char *how) {
  if (strcmp(how, "killed") == 0) {
    pass_gate("go");
    raise(SIGKILL);
  }
  if (strcmp(how, "crashes") == 0)
    raise(SIGSEGV);
  if (strcmp(how, "exits") == 0)
    exit(3);
  MPI_Abort(MPI_COMM_WORLD, atoi(how)); // LEADS
}

static void follow(const char *how) {
  int ends[2];
  if (strcmp(how, "aborts") == 0)
    MPI_Abort(MPI_COMM_WORLD, 59);
  if (strcmp(how, "errs") == 0)
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
  if (strcmp(how, "crashes") == 0)
    abort();
  if (strcmp(how, "pipe") == 0 && pipe(ends) == 0 && close(ends[0]) == 0)
    write(ends[1], "", 1);
  exit(1);
}

int main(int argc, char **argv) {
  int rank, size;
  char byte;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  signal(SIGTERM, SIG_IGN);
  signal(SIGUSR1, SIG_IGN);
  signal(SIGPIPE, SIG_DFL);
  int line = open("lifeline", rank == size - 1 ? O_RDWR : O_RDONLY); /* a named pipe */
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1)
    lead(argv[1]);
  while (read(line, &byte, 1) != 0)
    continue;
  follow(argv[2]);
}
