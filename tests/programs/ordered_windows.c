/* Ranks share bytes of windows in every way that is ordered, or that MPI allows. */
#include "windows.h"

#include <pthread.h>

static void in_turns(void) {
  for (int turn = 0; turn < 60; turn++) {
    FENCE();
    if (rank == turn % size)
      PUT(0, 0);
    FENCE();
    EXPECT(rank || cells[0] == 1);
    cells[0] = 0;
  }
}

static void in_exposures(void) {
  for (int origin = 1; origin < size; origin++) {
    int is_over = 0;
    if (rank == 0) {
      post_for(1, &origin);
      while (!is_over)
        MPI_Win_test(window, &is_over);
      cells[0]++;
    } else if (rank == origin) {
      start_on(0);
      PUT(0, 0);
      MPI_Win_complete(window);
    }
  }
}

static void interleaved(void) {
  MPI_Datatype type = comb();
  FENCE();
  if (rank)
    MPI_Put(results, 4, MPI_INT, 0, rank, 1, type, window);
  MPI_Put(&one, 0, MPI_INT, 0, 1, 0, MPI_INT, window);
  PUT(MPI_PROC_NULL, 1);
  cells[0] = cells[9];
  FENCE();
  MPI_Type_free(&type);
}

static void accumulates(void) {
  MPI_Datatype type = comb();
  int zero = 0;
  FENCE();
  MPI_Accumulate(results + 8, 4, MPI_INT, 0, 0, 1, type, MPI_SUM, window);
  ADD(0, 2, MPI_SUM);
  MPI_Fetch_and_op(NULL, results, MPI_INT, 0, 2, MPI_NO_OP, window);
  MPI_Compare_and_swap(&one, &zero, results + 1, MPI_INT, 0, 10, window);
  ADD(0, 10, MPI_REPLACE);
  ADD(0, 20 + rank, MPI_SUM);
  ADD(0, 20 + rank, MPI_PROD);
  FENCE();
  MPI_Type_free(&type);
}

static void under_locks(void) {
  for (int turn = 0; turn < 50; turn++) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    GET(0, 0);
    FLUSH(0);
    results[0]++;
    MPI_Put(results, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    results[1] = rank ? 0 : cells[0];
    GET(0, 0);
    MPI_Win_unlock(0, window);
  }
}

static void after_results(void) {
  MPI_Request requests[2];
  GET(0, rank);
  MPI_Win_flush_local(0, window);
  PUT(0, rank);
  FLUSH(0);
  for (int i = 0; i < 2; i++)
    MPI_Rget(results + i, 1, MPI_INT, 0, rank + 8 * i, 1, MPI_INT, window, &requests[i]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  PUT(0, rank + 8);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  PUT(0, rank);
}

/* Each of these makes rank 2 wait for rank 1. */

static void by_relay(void) {
  if (rank != 1)
    RECEIVE(rank ? 0 : 1);
  if (rank != 2)
    SEND(rank ? 0 : 2);
}

static void by_synchronous_send(void) {
  if (rank == 1)
    RECEIVE(2);
  if (rank == 2)
    MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD);
}

static void by_broadcast(void) { MPI_Bcast(results, 1, MPI_INT, 1, WORLD); }

static void by_gather(void) { MPI_Gather(&one, 1, MPI_INT, results, 1, MPI_INT, 2, WORLD); }

static void by_later_barrier(void) {
  MPI_Request request;
  MPI_Ibarrier(WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void by_new_communicator(void) {
  MPI_Comm pair;
  MPI_Group group = group_of(2, (int[]){1, 2});
  if (rank) {
    MPI_Comm_create_group(WORLD, group, 7, &pair);
    MPI_Barrier(pair);
    MPI_Comm_free(&pair);
  }
  MPI_Group_free(&group);
}

static void by_atomic_flag(void) {
  if (rank == 1)
    ADD(0, 30, MPI_SUM);
  FLUSH(0);
  for (results[1] = 0; rank == 2 && !results[1]; FLUSH(0))
    MPI_Fetch_and_op(NULL, results + 1, MPI_INT, 0, 30, MPI_NO_OP, window);
}

static void await_flag(int cell, int wanted, int syncs) {
  for (int found = 0; ((volatile int *)cells)[cell] != wanted;) {
    MPI_Iprobe(MPI_ANY_SOURCE, 9, WORLD, &found, MPI_STATUS_IGNORE); /* for progress */
    if (syncs)
      MPI_Win_sync(window);
  }
}

static void by_polled_flag(void) {
  if (rank == 1)
    PUT(2, 31);
  FLUSH(2);
  if (rank == 2)
    await_flag(31, 1, 0);
}

static void by_stored_flag(void) {
  if (rank == 1) {
    cells[32] = 1;
    MPI_Win_sync(window);
  }
  for (results[1] = 0; rank == 2 && !results[1]; FLUSH(1))
    MPI_Fetch_and_op(NULL, results + 1, MPI_INT, 1, 32, MPI_NO_OP, window);
}

static void handed_over(void) {
  void (*const ways[])(void) = {by_relay,       by_synchronous_send, by_broadcast,  by_gather, by_later_barrier, by_new_communicator,
                                by_atomic_flag, by_polled_flag,      by_stored_flag};
  for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
    if (rank == 1)
      MPI_Put(results + 8, 8, MPI_INT, 0, 0, 8, MPI_INT, window);
    FLUSH(0);
    ways[i]();
    if (rank == 2)
      GET(0, 0);
    FLUSH(0);
    MPI_Barrier(WORLD);
  }
}

/* The receive that completes first has the second message. */
static void by_overtaking_and_by_probe(void) {
  MPI_Request requests[2];
  for (int cell = 0; cell < 2 && rank == 1; cell++) {
    if (!cell)
      SEND(2);
    PUT(0, cell);
    FLUSH(0);
    SEND(2);
  }
  if (rank == 2) {
    for (int i = 0; i < 2; i++)
      MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &requests[i]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    GET(0, 0);
    FLUSH(0);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
    GET(0, 1);
    RECEIVE(1);
  }
}

/* A token goes round, and its holder counts at rank 0. Each flag is taken down by its owner. */
static void token_ring(void) {
  for (int turn = 0; turn < 10; turn++) {
    if (rank || turn)
      await_flag(0, 1, 1);
    cells[0] = 0;
    MPI_Win_sync(window);
    GET(0, 1);
    FLUSH(0);
    results[0]++;
    MPI_Put(results, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
    FLUSH(0);
    PUT((rank + 1) % size, 0);
    FLUSH((rank + 1) % size);
  }
  MPI_Barrier(WORLD);
  EXPECT(rank || cells[1] == 10 * size);
}

/* The flag is up before its owner looks for the first time. */
static void flag_already_up(void) {
  if (rank == 1) {
    PUT(0, 1);
    FLUSH(0);
    PUT(0, 0);
    FLUSH(0);
  }
  for (double end = MPI_Wtime() + 0.02; rank == 0 && MPI_Wtime() < end;)
    await_flag(2, 0, 0);
  if (rank == 0) {
    await_flag(0, 1, 0);
    results[0] = cells[1];
    EXPECT(results[0] == 1);
  }
}

static void mutex_of_swaps(void) {
  for (int turn = 0, zero = 0; turn < 5; turn++) {
    for (results[1] = 1; results[1]; FLUSH(0))
      MPI_Compare_and_swap(&one, &zero, results + 1, MPI_INT, 0, 0, window);
    MPI_Put(results + 8, 8, MPI_INT, 1, 8, 8, MPI_INT, window);
    FLUSH(1);
    MPI_Fetch_and_op(&zero, results + 1, MPI_INT, 0, 0, MPI_REPLACE, window);
    FLUSH(0);
  }
}

/* The flag that orders the puts lies in another window, and is set by a plain store. */
static void through_shared_memory(void) {
  MPI_Win shared;
  MPI_Aint bytes = 0;
  volatile int *turn = NULL;
  int unit = 0, found = 0;
  MPI_Win_allocate_shared(rank ? 0 : sizeof *turn, 1, MPI_INFO_NULL, WORLD, (void *)&turn, &shared);
  MPI_Win_shared_query(shared, 0, &bytes, &unit, (void *)&turn);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, shared);
  if (rank == 0)
    *turn = 0;
  MPI_Win_sync(shared);
  MPI_Barrier(WORLD);
  for (MPI_Win_sync(shared); *turn != rank; MPI_Win_sync(shared))
    MPI_Iprobe(0, 9, WORLD, &found, MPI_STATUS_IGNORE);
  PUT(0, 0);
  FLUSH(0);
  *turn = rank + 1;
  MPI_Win_unlock_all(shared);
  MPI_Win_free(&shared);
}

/* The kernel, MPI's own copies and the heap all use memory that is protected at level watch. */
static void as_other_memory(void) {
  enum { LENGTH = 1 << 16 };
  MPI_Win large, own;
  MPI_Request request;
  int *inside = NULL, *block = calloc(LENGTH, sizeof *block);
  MPI_Win_allocate(LENGTH * sizeof *inside, 1, MPI_INFO_NULL, WORLD, &inside, &large);
  MPI_Win_create(block, LENGTH * sizeof *block, sizeof *block, MPI_INFO_NULL, WORLD, &own);
  FILE *zeros = fopen("/dev/zero", "r");
  EXPECT(fread(inside, sizeof *inside, LENGTH, zeros) == LENGTH && fclose(zeros) == 0);
  block[LENGTH - 1] = rank;
  MPI_Irecv(inside, LENGTH, MPI_INT, other, 1, WORLD, &request);
  MPI_Send(block, LENGTH, MPI_INT, other, 1, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(inside[LENGTH - 1] == other);
  MPI_Win_fence(0, own);
  MPI_Put(inside, LENGTH, MPI_INT, (rank + 1) % size, 0, LENGTH, MPI_INT, own);
  MPI_Win_fence(0, own);
  EXPECT(block[LENGTH - 1] == size - 1 - (rank + size - 1) % size);
  MPI_Win_free(&own);
  MPI_Win_free(&large);
  free(block);
}

static void *count_up(void *unused) {
  cells[0]++;
  return unused;
}

static void in_another_thread(void) {
  pthread_t thread;
  if (rank == 1)
    PUT(0, 0);
  FLUSH(0);
  MPI_Barrier(WORLD);
  pthread_create(&thread, NULL, count_up, NULL);
  MPI_Win_flush_all(window);
  pthread_join(thread, NULL);
  MPI_Barrier(WORLD);
  GET(0, 0);
}

PARTS_MAIN({flag_already_up, LOCKED_ALL}, {in_another_thread, LOCKED_ALL}, {handed_over, LOCKED_ALL}, {token_ring, LOCKED_ALL},
           {as_other_memory, ACTIVE}, {in_turns, ACTIVE}, {in_exposures, ACTIVE}, {interleaved, ACTIVE}, {accumulates, ACTIVE},
           {under_locks, ACTIVE}, {after_results, LOCKED_ALL}, {by_overtaking_and_by_probe, LOCKED_ALL}, {mutex_of_swaps, LOCKED_ALL},
           {through_shared_memory, LOCKED_ALL})
