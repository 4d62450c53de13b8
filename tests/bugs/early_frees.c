/* Each scenario frees a buffer in flight, in a way that happens to do no damage. */
#include "scenarios.h"
#include <pthread.h>

static void receive(int count) {
  static int sink[64];
  while (count--)
    MPI_Recv(sink, 64, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void wrong_one_of_two(void) {
  int *buffers[2] = {calloc(1, 4), calloc(1, 4)};
  MPI_Request first, second;
  MPI_Isend(buffers[0], 1, MPI_INT, other, 0, WORLD, &first);
  MPI_Isend(buffers[1], 1, MPI_INT, other, 0, WORLD, &second); // posted wrong_one_of_two
  MPI_Request copies[2] = {first, second};
  receive(2);
  MPI_Wait(&copies[0], MPI_STATUS_IGNORE);
  free(buffers[0]);
  free(buffers[1]); // freed wrong_one_of_two
  MPI_Wait(&copies[1], MPI_STATUS_IGNORE);
}

static void middle_of_block(void) {
  int *block = calloc(100000, sizeof *block);
  MPI_Request request;
  MPI_Isend(block + 77777, 1, MPI_INT, other, 0, WORLD, &request); // posted middle_of_block
  receive(1);
  free(block); // freed middle_of_block
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void reallocated(void) {
  int *block = calloc(4, sizeof *block);
  MPI_Request request;
  MPI_Issend(block, 4, MPI_INT, other, 0, WORLD, &request); // posted reallocated
  receive(1);
  MPI_Barrier(WORLD);
  block = realloc(block, 4096); // freed reallocated
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  free(block);
}

static void failed_test(void) {
  int *in = malloc(4), flag;
  MPI_Request request;
  MPI_Irecv(in, 1, MPI_INT, other, 0, WORLD, &request); // posted failed_test
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
  free(in); // freed failed_test
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void started_again(void) {
  int *out = calloc(1, 4);
  MPI_Request request;
  MPI_Send_init(out, 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Start(&request);
  receive(1);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Start(&request); // started started_again
  receive(1);
  free(out); // freed started_again
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

static void collective(void) {
  int *mine = calloc(1, 4), all[2], counts[2] = {1, 1}, places[2] = {1, 0}, flag = 0;
  MPI_Request request;
  MPI_Iallgatherv(mine, 1, MPI_INT, all, counts, places, MPI_INT, WORLD, &request); // posted collective
  free(mine);                                                                       // freed collective
  while (!flag)
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
}

static void put_before_fence(void) {
  int *exposed, *out = calloc(1, 4);
  MPI_Win window;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, 1, MPI_INT, other, 0, 1, MPI_INT, window); // posted put_before_fence
  free(out);                                              // freed put_before_fence
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void mpi_memory(void) {
  int *out;
  MPI_Request request;
  MPI_Alloc_mem(64, MPI_INFO_NULL, &out);
  *out = 0;
  MPI_Isend(out, 1, MPI_INT, other, 0, WORLD, &request); // posted mpi_memory
  receive(1);
  MPI_Free_mem(out); // freed mpi_memory
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *release(void *block) {
  free(block); // freed by_a_worker
  return NULL;
}

static void by_a_worker(void) {
  int *out = calloc(1, 4);
  pthread_t worker;
  MPI_Request request;
  MPI_Isend(out, 1, MPI_INT, other, 0, WORLD, &request); // posted by_a_worker
  receive(1);
  pthread_create(&worker, NULL, release, out);
  pthread_join(worker, NULL);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void in_a_loop(void) {
  for (int step = 0; step < 50; step++) {
    int *out = calloc(1, 4);
    MPI_Request request;
    MPI_Isend(out, 1, MPI_INT, other, 0, WORLD, &request); // posted in_a_loop
    receive(1);
    free(out); // freed in_a_loop
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

SCENARIO_MAIN(SCENARIO(wrong_one_of_two), SCENARIO(middle_of_block), SCENARIO(reallocated), SCENARIO(failed_test), SCENARIO(started_again),
              SCENARIO(collective), SCENARIO(put_before_fence), SCENARIO(mpi_memory), SCENARIO(by_a_worker), SCENARIO(in_a_loop))
