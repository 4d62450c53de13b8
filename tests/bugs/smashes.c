/* Overwrites its stack, calls MPI, prints, and then crashes. The second argument runs it in a thread. Build it with -O0. */
#include "scenarios.h"
#include <pthread.h>
#include <stdint.h>

static int *volatile nowhere;
static int value, token;

/* `frame` has the caller's frame pointer, and then the return address. */
static void damage(uintptr_t *frame, const char *how) {
  const double fifth = 0.2;
  if (strcmp(how, "doubles") == 0)
    memcpy(frame + 1, &fifth, sizeof fifth);
  if (strcmp(how, "zeros") == 0)
    frame[0] = frame[1] = 0;
  if (strcmp(how, "integers") == 0)
    frame[1] = 0x700000006;
  if (strcmp(how, "pointers") == 0)
    frame[1] = (uintptr_t)&value;
  if (strcmp(how, "frame_pointer") == 0)
    memcpy(frame, "too long", 8);
  if (strcmp(how, "loop") == 0)
    frame[0] = (uintptr_t)frame;
}

static void exchange(const char *how, int step) {
  MPI_Request request;
  int local = 0;
  MPI_Irecv(&local, 1, MPI_INT, rank, 0, WORLD, &request);
  if (step == 2)
    damage(__builtin_frame_address(0), how);
  MPI_Send(&token, 1, MPI_INT, rank, 0, WORLD); // SEEN
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  printf("step %d\n", step);
  fflush(stdout);
}

static void *work(void *how) {
  if (strcmp(how, "frame_pointer") != 0 && strcmp(how, "loop") != 0) /* a known frame is told by its return address alone */
    exchange(how, 1);
  exchange(how, 2);
  *nowhere = 1;
  return NULL;
}

int main(int argc, char **argv) {
  int provided;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(WORLD, &rank);
  if (argc > 2 && pthread_create(&thread, NULL, work, argv[1]) == 0)
    pthread_join(thread, NULL);
  work(argv[1]);
}
