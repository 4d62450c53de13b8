/* Writes to a send buffer while another thread is in a system call that the shim does not know. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

static sem_t started, posted;
static int ends[2];
static char flood[1 << 21];

static void *fill_pipe(void *unused) {
  sem_post(&started);
  sem_wait(&posted);
  writev(ends[1], &(struct iovec){flood, sizeof flood}, 1);
  return unused;
}

int main(int argc, char **argv) {
  int level, *numbers = calloc(8, sizeof *numbers);
  char piece[4096];
  pthread_t writer;
  MPI_Request request;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  pipe(ends);
  sem_init(&started, 0, 0);
  sem_init(&posted, 0, 0);
  pthread_create(&writer, NULL, fill_pipe, NULL);
  sem_wait(&started);
  MPI_Isend(numbers, 4, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  sem_post(&posted);
  size_t left = sizeof flood - read(ends[0], piece, 1);
  numbers[1] = 1;
  while (left)
    left -= read(ends[0], piece, sizeof piece);
  MPI_Recv(numbers + 4, 4, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  pthread_join(writer, NULL);
  MPI_Finalize();
}
