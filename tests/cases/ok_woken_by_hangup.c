// ranks=2 expect=clean
/* A listener thread serves until SIGHUP wakes the main thread, which then stops it. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static sem_t stop;
static void wake(int number) {
  (void)number;
  sem_post(&stop);
}
static void *serve(void *unused) {
  int order;
  (void)unused;
  MPI_Recv(&order, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return NULL;
}
int main(int argc, char **argv) {
  int level, rank;
  pthread_t listener;
  char later[80];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  sem_init(&stop, 0, 0);
  signal(SIGHUP, wake);
  sprintf(later, "(sleep 5; kill -HUP %d) &", getpid());
  if (system(later))
    return 1;
  pthread_create(&listener, NULL, serve, NULL);
  while (sem_wait(&stop))
    continue;
  MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  pthread_join(listener, NULL);
  MPI_Finalize();
}
