/* Each function breaks the rules of a window of its own, and MPI returns its errors, so one job can run them all.
 * A comment gives the kind that leads with its line, the variant, and the marker of the finding's second line. */
#include "scenarios.h"

#define PUT(target, window) MPI_Put(&one, 1, MPI_INT, target, rank, 1, MPI_INT, window)

static int one = 1;
static MPI_Group me, peer;

static MPI_Win window(void) {
  MPI_Win made;
  int *memory;
  MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &made);
  MPI_Win_set_errhandler(made, MPI_ERRORS_RETURN);
  return made;
}

static void no_lock(MPI_Win w) {
  PUT(other, w); // finds rma-sync outside-epoch
  MPI_Win_flush(other, w);
}

static void after_unlock(MPI_Win w) {
  for (int turn = 0; turn < 100; turn++) {
    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, w);
    MPI_Win_unlock(other, w); // unlocked
    if (turn == 99)
      PUT(other, w); // finds rma-sync outside-epoch unlocked
  }
}

static void other_target(MPI_Win w) {
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, w); // locked_itself
  for (int turn = 0; turn < 100; turn++) {
    PUT(turn < 99 ? rank : other, w); // finds rma-sync outside-epoch locked_itself
    MPI_Win_flush(rank, w);
  }
  MPI_Win_unlock(rank, w);
}

static void outside_group(MPI_Win w) {
  MPI_Win_post(peer, 0, w);
  MPI_Win_start(peer, 0, w); // started_peer
  PUT(rank, w);              // finds rma-sync outside-epoch started_peer
  MPI_Win_complete(w);
  MPI_Win_wait(w);
}

static void flush_in_fence(MPI_Win w) {
  MPI_Win_fence(0, w);  // fenced
  MPI_Win_flush_all(w); // finds rma-sync outside-epoch fenced
}

static void false_nosucceed(MPI_Win w) {
  MPI_Win_fence(0, w);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, w); // last_fence
  PUT(other, w);                        // finds rma-sync assertion last_fence
}

static void false_noprecede(MPI_Win w) {
  MPI_Win_fence(0, w);
  PUT(other, w);                        // preceding
  MPI_Win_fence(MPI_MODE_NOPRECEDE, w); // finds rma-sync assertion preceding
  MPI_Win_fence(0, w);
}

static void locked_twice(MPI_Win w) {
  MPI_Win_lock(MPI_LOCK_SHARED, other, 0, w); // first_lock
  MPI_Win_lock(MPI_LOCK_SHARED, other, 0, w); // finds rma-sync nested-epoch first_lock
  MPI_Win_unlock(other, w);
}

static void lock_in_fence(MPI_Win w) {
  MPI_Win_fence(0, w);
  PUT(other, w);          // unfenced
  MPI_Win_lock_all(0, w); // finds rma-sync nested-epoch unfenced
  MPI_Win_unlock_all(w);
  MPI_Win_fence(0, w);
}

static void fence_in_lock(MPI_Win w) {
  MPI_Win_lock_all(0, w); // locked_all
  MPI_Win_fence(0, w);    // finds rma-sync nested-epoch locked_all
  MPI_Win_unlock_all(w);
}

static void posted_twice(MPI_Win w) {
  MPI_Win_post(MPI_GROUP_EMPTY, 0, w); // first_post
  MPI_Win_post(MPI_GROUP_EMPTY, 0, w); // finds rma-sync nested-epoch first_post
  MPI_Win_wait(w);
}

static void wrong_unlock(MPI_Win w) {
  MPI_Win_lock(MPI_LOCK_SHARED, other, 0, w); // one_lock
  MPI_Win_unlock_all(w);                      // finds rma-sync unopened-epoch one_lock
  MPI_Win_unlock(other, w);
}

static void never_started(MPI_Win w) {
  MPI_Win_complete(w); // finds rma-sync unopened-epoch
}

static void tested_after_its_end(MPI_Win w) {
  int is_over = 0;
  MPI_Win_post(MPI_GROUP_EMPTY, 0, w);
  while (!is_over)
    MPI_Win_test(w, &is_over); // tested
  MPI_Win_wait(w);             // finds rma-sync unopened-epoch tested
}

static void open_at_the_end(MPI_Win w) {
  MPI_Win_lock_all(0, w); // finds rma-sync open-epoch
}

static void epochs(void) {
  void (*const faults[])(MPI_Win) = {no_lock,         after_unlock,    other_target,  outside_group,   flush_in_fence,
                                     false_nosucceed, false_noprecede, locked_twice,  lock_in_fence,   fence_in_lock,
                                     posted_twice,    wrong_unlock,    never_started, open_at_the_end, tested_after_its_end};
  MPI_Group everyone;
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_incl(everyone, 1, &rank, &me);
  MPI_Group_incl(everyone, 1, &other, &peer);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
    faults[i](window());
    MPI_Barrier(WORLD);
  }
}

/* MPI ends these jobs, or they hang. */

static void fatal(void) {
  MPI_Win w;
  static int memory[2];
  MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &w);
  for (int turn = 0; turn < 333333; turn++) {
    MPI_Win_lock(MPI_LOCK_SHARED, other, MPI_MODE_NOCHECK, w);
    PUT(other, w);
    MPI_Win_unlock(other, w);
  }
  MPI_Win_unlock(other, w); // fatal
}

static void never_completed(void) {
  MPI_Win w = window();
  MPI_Comm_group(WORLD, &peer);
  MPI_Win_post(peer, 0, w);
  MPI_Win_start(peer, 0, w); // never_completed
  if (rank == 1)
    MPI_Win_complete(w);
  if (rank == 1)
    MPI_Win_wait(w);
  MPI_Win_free(&w);
}

SCENARIO_MAIN(SCENARIO(epochs), SCENARIO(fatal), SCENARIO(never_completed))
