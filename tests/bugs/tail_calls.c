/* Rank 0 waits for a message that is never sent. At -O2 both calls are jumps, and leave no frame. */
#include <mpi.h>

static MPI_Request request;
static int value;

__attribute__((noinline)) void finish(MPI_Request *pending) {
  MPI_Wait(pending, MPI_STATUS_IGNORE); // WAIT
}

__attribute__((noinline)) void receive(int from) {
  MPI_Irecv(&value, 1, MPI_INT, from, 0, MPI_COMM_WORLD, &request);
  finish(&request);
}

__attribute__((noinline)) void synchronise(void) {
  MPI_Barrier(MPI_COMM_WORLD); // BARRIER
}

__attribute__((noinline)) int wait_for_all(void) { return MPI_Barrier(MPI_COMM_WORLD); }

int (*method)(void) = wait_for_all;

__attribute__((noinline)) int choose(void) { return method ? method() : MPI_Finalize(); }

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    receive(1);
  if (argc > 1)
    choose(); // CHOSEN
  synchronise();
  MPI_Finalize();
}
