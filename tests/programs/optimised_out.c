// At -O2, the inner `count` is gone by the time that the rank waits.
#include <mpi.h>
#include <unistd.h>

static int message;

__attribute__((noinline)) static void wait_for(int tag) {
  long count = write(1, "ready\n", 6);
  message = (int)count;
  usleep(1);
  MPI_Recv(&message, 1, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // WAIT
  usleep(1);
}

int main(int argc, char **argv) {
  volatile int count = 7;
  MPI_Init(&argc, &argv);
  wait_for(count);
  MPI_Finalize();
  return count - 7;
}
