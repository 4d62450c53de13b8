/* Every way to use a window that looks wrong to a naive checker, and is right. */
#include "scenarios.h"

#include <pthread.h>

#define PUT(target, window) MPI_Put(&one, 1, MPI_INT, target, rank, 1, MPI_INT, window)

#if OMPI_MAJOR_VERSION == 5 /* which hangs on this assertion in a later epoch */
enum { POSTED_BEFORE = 0 };
#else
enum { POSTED_BEFORE = MPI_MODE_NOCHECK };
#endif

static int one = 1, *memory;
static MPI_Group everyone, peer;
static MPI_Win shared;

static MPI_Win window(MPI_Comm comm) {
  MPI_Win made;
  MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &memory, &made);
  return made;
}

static void mixed_modes(MPI_Win w) {
  for (int turn = 0; turn < 5; turn++) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, w);
    PUT(other, w);
    MPI_Win_fence(0, w); /* it opens no epoch, since no operation follows before the lock */
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, w);
    PUT(other, w);
    MPI_Win_unlock(other, w);
    MPI_Barrier(WORLD);
    MPI_Win_post(peer, POSTED_BEFORE, w);
    MPI_Barrier(WORLD);
    MPI_Win_start(peer, POSTED_BEFORE, w);
    PUT(other, w);
    MPI_Win_complete(w);
    for (int is_over = 0; !is_over;)
      MPI_Win_test(w, &is_over);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | (rank ? MPI_MODE_NOPUT : 0), w);
    int got;
    if (rank)
      PUT(other, w);
    else
      MPI_Get(&got, 1, MPI_INT, other, 5, 1, MPI_INT, w);
    MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT, w);
  }
}

static void several_locks(MPI_Win w) {
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, w);
  MPI_Win_lock(MPI_LOCK_SHARED, other, 0, w);
  for (int turn = 0; turn < 10; turn++) {
    PUT(turn % 2 ? rank : other, w);
    for (int target = 0; target < size; target++)
      MPI_Win_flush(target, w);
  }
  MPI_Win_unlock(rank, w);
  MPI_Put(NULL, 0, MPI_INT, other, 16, 0, MPI_INT, w);
  MPI_Win_flush_local_all(w);
  MPI_Win_unlock(other, w);
  MPI_Barrier(WORLD);
}

static void nobody(MPI_Win w) {
  MPI_Win_post(MPI_GROUP_EMPTY, 0, w);
  MPI_Win_start(MPI_GROUP_EMPTY, 0, w);
  PUT(MPI_PROC_NULL, w);
  MPI_Win_complete(w);
  MPI_Win_wait(w);
  MPI_Win_fence(0, w);
  MPI_Put(&one, 1, MPI_INT, MPI_PROC_NULL, 1000, 1, MPI_INT, w);
  MPI_Win_fence(0, w);
}

/* The groups name ranks in another order than the window does. */
static void reversed(void) {
  MPI_Comm backwards;
  MPI_Comm_split(WORLD, 0, -rank, &backwards);
  MPI_Win w = window(backwards);
  MPI_Comm_free(&backwards);
  MPI_Win_post(peer, 0, w);
  MPI_Win_start(peer, 0, w);
  MPI_Put(&one, 1, MPI_INT, rank, 15, 1, MPI_INT, w);
  MPI_Win_complete(w);
  MPI_Win_wait(w);
  MPI_Win_free(&w);
}

static void *lock_own_target(void *target) {
  for (int turn = 0; turn < 200; turn++) {
    MPI_Win_lock(MPI_LOCK_SHARED, *(int *)target, 0, shared);
    PUT(*(int *)target, shared);
    MPI_Win_unlock(*(int *)target, shared);
  }
  return NULL;
}

static int clean_up(MPI_Comm comm, int key, void *value, void *extra) {
  (void)comm, (void)key, (void)extra;
  MPI_Win_unlock_all(*(MPI_Win *)value);
  return MPI_Win_free(value);
}

static void closed_by_finalize(void) {
  static MPI_Win w;
  int key;
  w = window(WORLD);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, w);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &w);
}

static __attribute__((noinline)) void deeper(MPI_Win w, int depth) {
  if (depth)
    deeper(w, depth - 1);
  MPI_Win_fence(0, w);
}

static int free_memory(MPI_Win w, int key, void *value, void *extra) {
  (void)w, (void)key, (void)extra;
  return MPI_Free_mem(value);
}

static void own_memory(void) {
  MPI_Win w, second;
  MPI_Request request;
  int local[16] = {0}, *block = calloc(32, sizeof(int)), key;
  MPI_Irecv(local, 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Win_create(rank ? NULL : local, rank ? 0 : sizeof local, sizeof(int), MPI_INFO_NULL, WORLD, &w);
  MPI_Send(&one, 1, MPI_INT, other, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  deeper(w, 40);
  MPI_Win_free(&w);

  MPI_Win_create(block + 16, 16 * sizeof(int), 1, MPI_INFO_NULL, WORLD, &w);
  MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &second);
  MPI_Win_attach(second, block, 8);
  MPI_Win_attach(second, block + 4, 8);
  MPI_Win_attach(second, local, sizeof local);
  MPI_Win_free(&w);
  MPI_Win_detach(second, block);
  MPI_Win_detach(second, block + 4);
  free(block);
  MPI_Win_free(&second); /* which detaches the rest */

  MPI_Alloc_mem(64, MPI_INFO_NULL, &block);
  MPI_Win_create(block, 64, 1, MPI_INFO_NULL, WORLD, &w);
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, free_memory, &key, NULL);
  MPI_Win_set_attr(w, key, block);
  MPI_Win_free(&w);
}

static void threads_and_all(void) {
  pthread_t thread;
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_incl(everyone, 1, &other, &peer);
  shared = window(WORLD);
  mixed_modes(shared);
  several_locks(shared);
  pthread_create(&thread, NULL, lock_own_target, &other);
  lock_own_target(&rank);
  pthread_join(thread, NULL);
  MPI_Barrier(WORLD);
  nobody(shared);
  MPI_Win_free(&shared);
  reversed();
  own_memory();
  closed_by_finalize();
}

SCENARIO_MAIN(SCENARIO(threads_and_all))
