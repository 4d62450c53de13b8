/* A tool that makes threads inside MPI_Init, as MPI itself does: some that end, then some that stay. */
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

enum { ENDING = 100, STAYING = 40 };

static void *help(void *stays) {
  while (stays)
    pause();
  return NULL;
}

int MPI_Init(int *argc, char ***argv) {
  for (int i = 0; i < ENDING + STAYING; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, help, i < ENDING ? NULL : argc);
    if (i < ENDING)
      pthread_join(thread, NULL);
  }
  return PMPI_Init(argc, argv);
}
