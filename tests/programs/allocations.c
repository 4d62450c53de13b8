/* Keeps known amounts from several lines, amid blocks that come and go, and then waits. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static void *volatile kept;

static void *keep_small_blocks(void *unused) {
  for (int i = 0; i < 32 * MIB / 200; i++) {
    void *passing = malloc(312); // PASSING
    kept = malloc(200);          // SMALL
    free(passing);
  }
  return unused;
}

int main(int argc, char **argv) {
  void *early = calloc(40, MIB); // EARLY
  void *gone = malloc(90 * MIB); // GONE
  int rank, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  free(gone);
  if (fork() == 0) {
    free(early);
    kept = malloc(80 * MIB); // CHILD
    _exit(0);
  }
  wait(NULL);
  void *growing = NULL;
  for (size_t bytes = 4096; bytes <= 24 * MIB; bytes += 4096)
    growing = realloc(growing, bytes); // GROWN
  pthread_t thread;
  pthread_create(&thread, NULL, keep_small_blocks, NULL);
  keep_small_blocks(NULL);
  pthread_join(thread, NULL);
  for (int i = 0; i < 200000; i++) {
    kept = malloc(50000);
    free(kept);
  }
  for (int i = 0; i < 30; i++)
    kept = malloc(MIB); // AMID
  if (rank == 1)
    kept = aligned_alloc(4096, 200 * MIB); // ALIGNED
  puts("ready");
  fflush(stdout);
  for (;;)
    pause();
}
