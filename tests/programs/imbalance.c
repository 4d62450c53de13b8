// Jobs that move until they are ended, with one slow rank or none. The argument names the shape.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;
static volatile double sink;

static void __attribute__((noinline)) write_output(int milliseconds) {
  usleep(milliseconds * 1000); // sleeps
  sink = 0;
}

static void __attribute__((noinline)) compute(long count) {
  // clang-format off
  for (long i = 0; i < count; i++) sink = sink * 0.5 + 1; // computes
  // clang-format on
}

static void sleeper(void) {
  if (rank == 1)
    write_output(100);
  MPI_Barrier(MPI_COMM_WORLD); // barrier
}

// Rank 0 is as busy as rank 1, but nobody waits for it. Rank 3 waits for rank 1 through rank 2.
static void pipeline(void) {
  int item = 0;
  if (rank == 0) {
    MPI_Send(&item, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    write_output(50);
    return;
  }
  if (rank == 1)
    compute(10000000);
  else
    MPI_Recv(&item, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank + 1 < size)
    MPI_Send(&item, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD); // passes
}

// Rank 0 spins, rank 2 naps between polls, and rank 1 polls now and then while it computes.
static void polling(void) {
  MPI_Request request;
  int done = 0;
  for (int i = 0; rank == 1 && i < 20; i++) {
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    compute(1000000);
  }
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  while (!done) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE); // polls
    if (rank == 2 && !done)
      usleep(2000);
  }
}

static void balanced(void) {
  write_output(40);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  void (*step)(void) = !strcmp(argv[1], "sleeper")    ? sleeper
                       : !strcmp(argv[1], "pipeline") ? pipeline
                       : !strcmp(argv[1], "polling")  ? polling
                                                      : balanced;
  step();
  puts("ready");
  fflush(stdout);
  for (;;)
    step();
}
