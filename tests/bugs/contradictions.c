/* Mistakes with windows that only two ranks together show. MPI returns its errors, so one job can run most of them.
 * A comment gives the kind that leads with its line, the variant, and the marker of the finding's second line. */
#include "scenarios.h"

#define PUT(window) MPI_Put(&one, 1, MPI_INT, other, 0, 1, MPI_INT, window)
#define GET(at, count, type, window) MPI_Get(got, count, MPI_INT, other, at, type == MPI_INT ? count : 1, type, window)

static int one = 1, got[8], room[64];
static MPI_Group peer;

/* The ranks differ in size and in unit, and have room around their windows. */
static MPI_Win window(void) {
  MPI_Win made;
  MPI_Win_create(room + 16, rank ? 32 : 64, rank ? sizeof(int) : 1, MPI_INFO_NULL, WORLD, &made); // made
  MPI_Win_set_errhandler(made, MPI_ERRORS_RETURN);
  return made;
}

static void past_the_end(MPI_Win w) {
  MPI_Win_lock_all(0, w);
  for (int turn = 0; turn < 500000; turn++) {
    GET(rank ? 60 : 7, 1, MPI_INT, w);
    MPI_Win_flush(other, w);
  }
  for (int at = 0; at < (rank ? 60 : 9); at++) {
    GET(at, 1, MPI_INT, w); // finds buffer-overrun outside-window made
    MPI_Win_flush(other, w);
  }
  MPI_Win_unlock_all(w);
}

static void strided_past_the_end(MPI_Win w) {
  MPI_Datatype column;
  MPI_Type_vector(3, 1, 4, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Win_fence(0, w);
  GET(0, 3, column, w); // finds buffer-overrun outside-window made
  MPI_Win_fence(0, w);
  MPI_Type_free(&column);
}

static void fence_with_noput(MPI_Win w) {
  for (int turn = 0; turn < 100; turn++) {
    MPI_Win_fence(rank && turn % 2 ? MPI_MODE_NOPUT : 0, w); // finds rma-sync assertion put_in_fence
    if (rank || turn % 2 == 0 || turn == 99)
      PUT(w); // put_in_fence
  }
  MPI_Win_fence(0, w);
}

static void post_with_noput(MPI_Win w) {
  MPI_Win_post(peer, MPI_MODE_NOPUT, w); // finds rma-sync assertion put_in_start
  MPI_Win_start(peer, 0, w);
  PUT(w); // put_in_start
  MPI_Win_complete(w);
  MPI_Win_wait(w);
}

static void lone_nosucceed(MPI_Win w) {
  MPI_Win_fence(0, w);
  if (rank)
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w); // finds rma-sync assertion plain_fence
  else
    MPI_Win_fence(0, w); // plain_fence
}

static void early_start(MPI_Win w) {
  MPI_Win_post(peer, MPI_MODE_NOCHECK, w);  // late_post
  MPI_Win_start(peer, MPI_MODE_NOCHECK, w); // finds rma-sync assertion late_post
  MPI_Barrier(WORLD);
  MPI_Win_complete(w);
  MPI_Win_wait(w);
}

static void contested_lock(MPI_Win w) {
  if (rank) {
    MPI_Win_lock_all(MPI_MODE_NOCHECK, w); // finds rma-sync assertion exclusive
    MPI_Win_unlock_all(w);
  } else {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w); // exclusive
    MPI_Win_unlock(1, w);
  }
}

static void dynamic(void) {
  MPI_Win w;
  MPI_Aint own, at;
  MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &w); // dynamic
  MPI_Win_set_errhandler(w, MPI_ERRORS_RETURN);
  MPI_Win_attach(w, room, 16);
  MPI_Win_attach(w, room + 32, 16);
  MPI_Get_address(room, &own);
  MPI_Sendrecv(&own, 1, MPI_AINT, other, 0, &at, 1, MPI_AINT, other, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Win_fence(0, w);
  GET(at, 4, MPI_INT, w);
  GET(at + 128, 0, MPI_INT, w);
  MPI_Win_fence(0, w);
  GET(at, 5, MPI_INT, w); // finds buffer-overrun outside-window dynamic
  MPI_Win_fence(0, w);
  MPI_Win_detach(w, room + 32); // detached
  MPI_Win_fence(0, w);
  GET(at + 128, 1, MPI_INT, w); // finds buffer-overrun outside-window detached
  MPI_Win_fence(0, w);
  MPI_Win_free(&w);
}

static void find_peer(void) {
  MPI_Group everyone;
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_incl(everyone, 1, &other, &peer);
}

static void all(void) {
  void (*const faults[])(MPI_Win) = {fence_with_noput, post_with_noput, lone_nosucceed,      early_start,
                                     contested_lock,   past_the_end,    strided_past_the_end};
  find_peer();
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
    MPI_Win w = window();
    faults[i](w);
    MPI_Win_free(&w);
  }
  dynamic();
}

/* The start waits for word of a post that sends none. */
static void lone_nocheck(void) {
  MPI_Win w = window();
  find_peer();
  MPI_Win_post(peer, MPI_MODE_NOCHECK, w); // lone_nocheck
  MPI_Barrier(WORLD);
  MPI_Win_start(peer, 0, w);
  PUT(w);
  MPI_Win_complete(w);
  MPI_Win_wait(w);
}

/* Open MPI ends the job at this. */
static void fatal(void) {
  MPI_Win w = window();
  MPI_Win_set_errhandler(w, MPI_ERRORS_ARE_FATAL);
  MPI_Win_fence(0, w);
  if (rank == 0)
    GET(8, 1, MPI_INT, w); // fatal
  MPI_Win_fence(0, w);
  MPI_Win_free(&w);
}

SCENARIO_MAIN(SCENARIO(all), SCENARIO(lone_nocheck), SCENARIO(fatal))
