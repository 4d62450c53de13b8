/* A thread that is older than MPI, and not made by pthread_create(), saves a send buffer. */
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <threads.h>
#include <unistd.h>

static char outbox[1 << 18], inbox[1 << 18];
static atomic_int in_flight;

static int save(void *file) {
  while (!in_flight)
    thrd_yield();
  return write(fileno(file), outbox, sizeof outbox) != sizeof outbox;
}

int main(int argc, char **argv) {
  thrd_t saver;
  int provided, failed;
  MPI_Request request;
  thrd_create(&saver, save, tmpfile());
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Isend(outbox, sizeof outbox, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
  in_flight = 1;
  thrd_join(saver, &failed);
  MPI_Recv(inbox, sizeof inbox, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return failed;
}
