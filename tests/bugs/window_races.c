/* The lines with `races NAME` race with each other; those with `watched NAME` do at level watch. */
#include "windows.h"

#include <pthread.h>

static volatile int sink;

static void in_one_epoch(void) {
  FENCE();
  if (rank == 1)
    PUT(0, 5); // races epoch
  if (rank == 2)
    GET(0, 5); // races epoch
  FENCE();
  if (rank == 1)
    PUT(0, 6); // races message_in_epoch
  MPI_Barrier(WORLD);
  if (rank == 2)
    PUT(0, 6); // races message_in_epoch
  FENCE();
}

static void in_one_exposure(void) {
  if (rank == 0) {
    post_for(2, (int[]){1, 2});
    MPI_Win_wait(window);
  } else {
    start_on(0);
    PUT(0, 0); // races exposure
    MPI_Win_complete(window);
  }
}

static void through_datatypes(void) {
  MPI_Datatype type = comb();
  FENCE();
  if (rank == 1)
    MPI_Put(results, 4, MPI_INT, 0, 1, 1, type, window); // races comb
  if (rank == 2)
    MPI_Put(results, 2, MPI_INT, 0, 6, 2, MPI_INT, window); // races comb
  FENCE();
  MPI_Type_free(&type);
}

static void unlike_accumulates(void) {
  float real = 1;
  FENCE();
  ADD(0, 0, rank ? MPI_SUM : MPI_PROD); // races operations
  if (rank == 1) {
    ADD(0, 1, MPI_SUM);                                                       // races types
    MPI_Accumulate(&real, 1, MPI_FLOAT, 0, 1, 1, MPI_FLOAT, MPI_SUM, window); // races types
    ADD(0, 2, MPI_SUM);                                                       // races put_and_sum
  }
  if (rank == 2)
    PUT(0, 2); // races put_and_sum
  FENCE();
}

/* The target's unit counts, and the origins have another. */
static void in_bytes(void) {
  MPI_Win outer = window;
  char *bytes = NULL;
  MPI_Win_allocate(64, rank ? 8 : 1, MPI_INFO_NULL, WORLD, &bytes, &window);
  MPI_Win_set_name(window, "bytes");
  FENCE();
  if (rank)
    ADD(0, 8 + 2 * rank, MPI_SUM); // races alignment
  FENCE();
  MPI_Win_free(&window);
  window = outer;
}

static void attached(void) {
  MPI_Win outer = window;
  int *block = calloc(4, sizeof *block);
  MPI_Aint address = 0;
  MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
  MPI_Win_attach(window, block, 4 * sizeof *block);
  MPI_Get_address(block + 1, &address);
  MPI_Bcast(&address, 1, MPI_AINT, 0, WORLD);
  FENCE();
  if (rank)
    PUT(0, address); // races dynamic
  FENCE();
  if (rank == 0)
    block[1] = 7; // watched attached
  if (rank == 1)
    GET(0, address); // watched attached
  FENCE();
  MPI_Win_detach(window, block);
  MPI_Win_free(&window);
  free(block);
  window = outer;
}

static void from_one_origin(void) {
  MPI_Request request;
  if (rank != 1)
    return;
  PUT(0, 0); // races local_flush
  MPI_Win_flush_local(0, window);
  GET(0, 0); // races local_flush
  FLUSH(0);
  PUT(0, 1); // races other_target
  FLUSH(2);
  PUT(0, 1); // races other_target
  FLUSH(0);
  MPI_Rput(&one, 1, MPI_INT, 0, 2, 1, MPI_INT, window, &request); // races request
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  GET(0, 2); // races request
}

static void told_too_early(void) {
  if (rank == 1) {
    PUT(0, 0); // races early_message
    SEND(2);
    FLUSH(0);
  } else if (rank == 2) {
    RECEIVE(1);
    GET(0, 0); // races early_message
  }
}

/* Nothing flows from rank 1 to rank 2 in either. */
static void rooted_collectives(void) {
  int word = 0, sum = 0;
  if (rank == 1) {
    PUT(0, 0); // races rooted
    FLUSH(0);
  }
  MPI_Bcast(&word, 1, MPI_INT, 0, WORLD);
  MPI_Reduce(&word, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
  if (rank == 2)
    GET(0, 0); // races rooted
}

static void lost_update(void) {
  if (rank == 2)
    return;
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  for (int turn = 0; turn < 50; turn++) {
    PUT(0, 0); // races shared_locks
    FLUSH(0);
  }
  MPI_Win_unlock(0, window);
}

/* The two streams meet in the middle of both. */
static void deep_in_loops(void) {
  enum { LENGTH = 200 };
  MPI_Win outer = window;
  int *many = NULL;
  MPI_Win_allocate(3 * LENGTH * sizeof *many, sizeof *many, MPI_INFO_NULL, WORLD, &many, &window);
  MPI_Win_lock_all(0, window);
  for (int i = 0; i < LENGTH && rank == 1; i++) {
    PUT(0, 3 * i); // races streams
    FLUSH(0);
  }
  for (int i = 0; i < 3 && rank == 2; i++)
    PUT(0, LENGTH + i); // races streams
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  window = outer;
}

static void own_memory_in_an_epoch(void) {
  cells[3] = one; /* or the put would change a buffer in flight */
  FENCE();
  if (rank == 0) {
    sink = cells[0];                                          // watched load
    cells[1] = 2;                                             // watched store
    sink = cells[2] == 1;                                     // watched tested
    MPI_Put(cells + 3, 1, MPI_INT, 2, 0, 1, MPI_INT, window); // watched origin
  }
  if (rank == 1) {
    PUT(0, 0); // watched load
    GET(0, 1); // watched store
    PUT(0, 2); // watched tested
    PUT(0, 3); // watched origin
  }
  FENCE();
}

static void read_before_the_message(void) {
  if (rank == 1) {
    PUT(0, 9); // watched passive
    FLUSH(0);
    SEND(0);
  } else if (rank == 0) {
    sink = cells[9]; // watched passive
    RECEIVE(1);
  }
}

static void *read_at_once(void *unused) {
  sink = cells[0]; // watched thread
  return unused;
}

/* The thread is joined only after the barrier that would have ordered its load. */
static void beside_the_barrier(void) {
  pthread_t thread;
  if (rank == 1)
    PUT(0, 0); // watched thread
  FLUSH(0);
  if (rank == 0)
    pthread_create(&thread, NULL, read_at_once, NULL);
  MPI_Barrier(WORLD);
  if (rank == 0)
    pthread_join(thread, NULL);
}

PARTS_MAIN({beside_the_barrier, LOCKED_ALL}, {own_memory_in_an_epoch, ACTIVE}, {read_before_the_message, LOCKED_ALL}, {attached, ACTIVE},
           {in_one_epoch, ACTIVE}, {in_one_exposure, ACTIVE}, {through_datatypes, ACTIVE}, {unlike_accumulates, ACTIVE}, {in_bytes, ACTIVE},
           {from_one_origin, LOCKED_ALL}, {told_too_early, LOCKED_ALL}, {rooted_collectives, LOCKED_ALL}, {lost_update, ACTIVE},
           {deep_in_loops, ACTIVE})
