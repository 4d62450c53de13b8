/* Calls that repeat until they have a plan, and go on while something that the plan rests on changes.
 * A comment that starts with "finds" marks a line of a finding, and "innocent" one that no finding may have. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/mman.h>

#include "gate.h"
#include "scenarios.h"

#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE
#define IGNORE_ALL MPI_STATUSES_IGNORE
#define EACH_TURN for (int turn = 0; turn < TURNS; turn++)
#define EACH_ROUND for (int round = 0; round < ROUNDS; round++)
#define IS_LATE (turn == TURNS - 2)
#define IS_LAST_ROUND (round == ROUNDS - 1)

enum { TURNS = 12, ROUNDS = 4, PAGE = 1 << 16, SLOTS = 6 };

static int out[16], in[16];

static void overwrite(int *cell) {
  if (!getenv("NO_WRITES"))
    ++*cell;
}

static void give(int tag) { MPI_Send(out, 1, MPI_INT, other, tag, WORLD); }

static void take(int count, int tag) { MPI_Recv(in, count, MPI_INT, other, tag, WORLD, IGNORE); }

/* Handles */

/* Rank 0 of the communicator is one rank and then the other, so a stale plan would count for the wrong one. */
static void other_members(void) {
  EACH_ROUND {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, 0, round % 2 ? -rank : rank, &comm);
    EACH_TURN {
      MPI_Request request;
      MPI_Isend(out, 1, MPI_INT, 0, 1, comm, &request);
      for (int source = 0; rank == round % 2 && source < size; source++)
        MPI_Recv(in, 1, MPI_INT, source, 1, comm, IGNORE);
      MPI_Wait(&request, IGNORE);
      MPI_Bcast(in, 1, MPI_INT, 0, comm);
    }
    MPI_Comm_free(&comm);
  }
}

static void larger_communicator(void) {
  int *blocks = calloc(2 * sizeof *blocks - 1, 1);
  EACH_ROUND {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, IS_LAST_ROUND ? 0 : rank, 0, &comm);
    EACH_TURN MPI_Alltoall(blocks, 1, MPI_INT, in, 1, MPI_INT, comm); // finds buffer-overrun
    MPI_Comm_free(&comm);
  }
  free(blocks);
}

static MPI_Datatype row_of(int count, MPI_Datatype element) {
  MPI_Datatype row;
  MPI_Type_contiguous(count, element, &row);
  MPI_Type_commit(&row);
  return row;
}

static void other_signature(void) {
  EACH_ROUND {
    MPI_Datatype row = row_of(2, IS_LAST_ROUND ? MPI_FLOAT : MPI_INT);
    EACH_TURN {
      MPI_Request request;
      MPI_Isend(out, 1, row, other, 2, WORLD, &request); // finds type-mismatch
      MPI_Recv(in, 2, MPI_INT, other, 2, WORLD, IGNORE); // finds type-mismatch
      MPI_Wait(&request, IGNORE);
    }
    MPI_Type_free(&row);
  }
}

static void longer_datatype(void) {
  int *block = calloc(3, sizeof *block);
  EACH_ROUND {
    MPI_Datatype row = row_of(1 + round, MPI_INT);
    EACH_TURN MPI_Sendrecv(block, 1, row, other, 3, in, 1, row, other, 3, WORLD, IGNORE); // finds buffer-overrun
    MPI_Type_free(&row);
  }
  free(block);
}

static void add(void *from, void *to, int *count, MPI_Datatype *type) { *(int *)to += *(int *)from; }

static void multiply(void *from, void *to, int *count, MPI_Datatype *type) { *(int *)to *= *(int *)from; }

static void other_operation(void) {
  EACH_ROUND {
    MPI_Op op;
    MPI_Op_create(round % 2 ? add : multiply, 1, &op);
    EACH_TURN {
      int value = 3;
      MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, WORLD);
      EXPECT(value == (round % 2 ? 6 : 9));
    }
    MPI_Op_free(&op);
  }
}

static void other_window(void) {
  static int origin;
  EACH_ROUND {
    MPI_Comm comm;
    MPI_Win window;
    int *cells;
    MPI_Comm_split(WORLD, 0, round % 2 ? -rank : rank, &comm);
    MPI_Win_allocate(2 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, comm, &cells, &window);
    MPI_Win_fence(0, window);
    EACH_TURN {
      MPI_Put(&origin, 1, MPI_INT, 0, rank, 1, MPI_INT, window); // finds buffer-write
      if (IS_LAST_ROUND && IS_LATE)
        overwrite(&origin);
      MPI_Win_fence(0, window);
    }
    MPI_Win_free(&window);
    MPI_Comm_free(&comm);
  }
}

/* Memory */

/* The shim keeps small and large blocks in different tables. */
static void shrunk_block(void) {
  int *block = calloc(8, sizeof *block), *large = calloc(200, sizeof *large), room[200];
  EACH_TURN {
    if (IS_LATE)
      EXPECT(realloc(block, 7 * sizeof *block) == block && realloc(large, 199 * sizeof *large) == large);
    MPI_Sendrecv(block, 8, MPI_INT, other, 4, room, 8, MPI_INT, other, 4, WORLD, IGNORE);     // finds buffer-overrun
    MPI_Sendrecv(large, 200, MPI_INT, other, 4, room, 200, MPI_INT, other, 4, WORLD, IGNORE); // finds buffer-overrun
  }
  free(block);
  free(large);
}

static void smaller_successor(void) {
  EACH_TURN {
    MPI_Request request;
    int *block = memset(malloc((IS_LATE ? 9 : 10) * sizeof *block), 0, 9 * sizeof *block);
    MPI_Isend(block, 10, MPI_INT, other, 5, WORLD, &request); // finds buffer-overrun
    take(10, 5);
    MPI_Wait(&request, IGNORE);
    free(block);
  }
}

/* The shim must not read the page while it is closed, whatever it knew of it before. */
static void protected_page(void) {
  int *page = memset(aligned_alloc(PAGE, PAGE), 0, PAGE);
  EACH_TURN {
    MPI_Request request;
    MPI_Isend(page, 4, MPI_INT, other, 6, WORLD, &request); // innocent
    take(4, 6);
    MPI_Barrier(WORLD);
    if (turn > TURNS / 2)
      EXPECT(mprotect(page, PAGE, PROT_NONE) == 0);
    MPI_Wait(&request, IGNORE);
    if (turn > TURNS / 2)
      EXPECT(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
  }
  free(page);
}

static void unmapped_page(void) {
  int *page = NULL;
  EACH_TURN {
    MPI_Request request;
    page = mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Isend(page, 4, MPI_INT, other, 7, WORLD, &request); // finds buffer-free
    take(4, 7);
    MPI_Barrier(WORLD);
    if (IS_LATE)
      munmap(page, PAGE);
    MPI_Wait(&request, IGNORE);
    if (!IS_LATE)
      munmap(page, PAGE);
  }
}

static void *open_library(int is_second) {
  void *library = dlopen(getenv(is_second ? "SECOND" : "FIRST"), RTLD_NOW);
  EXPECT(library != NULL);
  return library;
}

static void other_library(void) {
  static int room[8];
  EACH_ROUND {
    void *library = open_library(IS_LAST_ROUND);
    int *table = ((int *(*)(void))dlsym(library, "table_address"))();
    EACH_TURN MPI_Sendrecv(table, 8, MPI_INT, other, 8, in, 8, MPI_INT, other, 8, WORLD, IGNORE); // finds buffer-overrun
    dlclose(library);
  }
  EACH_ROUND { /* no other call comes between those of the two libraries */
    void *library = open_library(IS_LAST_ROUND);
    EACH_TURN((void (*)(int *))dlsym(library, "send_table"))(room);
    dlclose(library);
  }
}

/* Stacks */

static void post_counter(int *counter, MPI_Request *request) { MPI_Isend(counter, 1, MPI_INT, other, 9, WORLD, request); }

static void two_callers(void) {
  static int counter;
  EACH_TURN {
    MPI_Request request;
    if (!IS_LATE)
      post_counter(&counter, &request); // innocent
    else
      post_counter(&counter, &request); // finds buffer-write
    if (IS_LATE)
      overwrite(&counter);
    take(1, 9);
    MPI_Wait(&request, IGNORE);
  }
}

static void send_local(MPI_Request *request, int waits) {
  int local[4] = {0};
  MPI_Isend(local, 4, MPI_INT, other, 10, WORLD, request); // finds buffer-scope
  take(4, 10);
  MPI_Barrier(WORLD);
  if (waits)
    MPI_Wait(request, IGNORE);
}

static void returned_frame(void) {
  EACH_TURN {
    MPI_Request request;
    send_local(&request, !IS_LATE);
    MPI_Wait(&request, IGNORE);
  }
}

/* The two arrays share out the same room, so the call's stack pointer never changes. */
static void exchange_arrays(int length) {
  int first[length], second[16 - length];
  MPI_Request requests[2];
  memset(first, 0, sizeof first);
  MPI_Irecv(second, 4, MPI_INT, other, 11, WORLD, &requests[0]); // innocent
  MPI_Isend(first, 4, MPI_INT, other, 11, WORLD, &requests[1]);  // innocent
  MPI_Waitall(2, requests, IGNORE_ALL);
}

static void varying_frames(void) { EACH_ROUND EACH_TURN exchange_arrays(4 + 4 * (round % 3)); }

/* Buffers in flight */

static void planned_overlap(void) {
  static int cells[4];
  EACH_TURN {
    MPI_Request requests[2];
    MPI_Irecv(cells, 4, MPI_INT, other, 12, WORLD, &requests[0]); // finds buffer-overlap
    give(12);
    if (!IS_LATE)
      MPI_Wait(&requests[0], IGNORE);
    MPI_Irecv(cells, 4, MPI_INT, other, 12, WORLD, &requests[1]); // finds buffer-overlap
    give(12);
    MPI_Waitall(2, requests, IGNORE_ALL);
  }
}

static void partial_overlap(void) {
  static int cells[6];
  EACH_TURN {
    MPI_Request request;
    MPI_Isend(cells, 4, MPI_INT, other, 13, WORLD, &request); // finds buffer-overlap
    take(4, 13);
    if (!IS_LATE)
      MPI_Wait(&request, IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, other, 13, cells + 3, 3, MPI_INT, other, 13, WORLD, IGNORE); // finds buffer-overlap
    MPI_Wait(&request, IGNORE);
  }
}

static void unplanned_overlap(void) {
  static int cells[4];
  EACH_TURN {
    MPI_Request request;
    MPI_Irecv(cells, 4, MPI_INT, other, 14, WORLD, &request); // finds buffer-overlap
    if (IS_LATE)
      MPI_Send(cells + 3, 1, MPI_INT, other, 14, WORLD); // finds buffer-overlap
    else
      give(14);
    MPI_Wait(&request, IGNORE);
  }
}

static void overlap_of_unplanned(void) {
  static int cells[4];
  EACH_TURN {
    MPI_Request request = MPI_REQUEST_NULL;
    if (IS_LATE)
      MPI_Irecv(cells + 3, 1, MPI_INT, other, 15, WORLD, &request); // finds buffer-overlap
    MPI_Bcast(cells, 4, MPI_INT, 0, WORLD);                         // finds buffer-overlap
    if (IS_LATE)
      give(15);
    MPI_Wait(&request, IGNORE);
  }
}

static void interleaved_columns(void) {
  static int matrix[4][3];
  MPI_Datatype column;
  MPI_Type_vector(4, 1, 3, MPI_INT, &column);
  MPI_Type_commit(&column);
  EACH_TURN {
    MPI_Request requests[4];
    for (int i = 0; i < 2; i++) {
      MPI_Irecv(&matrix[0][1 + i], 1, column, other, 16, WORLD, &requests[i]); // innocent
      MPI_Isend(&matrix[0][0], 1, column, other, 16, WORLD, &requests[2 + i]); // innocent
    }
    MPI_Waitall(4, requests, IGNORE_ALL);
  }
  MPI_Type_free(&column);
}

static void freed_in_flight(void) {
  int *block = calloc(4, sizeof *block);
  EACH_TURN {
    MPI_Request request;
    MPI_Isend(block, 4, MPI_INT, other, 17, WORLD, &request); // finds buffer-free
    take(4, 17);
    MPI_Barrier(WORLD);
    if (IS_LATE) {
      free(block); // finds buffer-free
      block = calloc(4, sizeof *block);
    }
    MPI_Wait(&request, IGNORE);
  }
  free(block);
}

/* One finding must not keep the request's record from getting the next. */
static void written_in_flight(void) {
  static int cells[4];
  EACH_TURN {
    MPI_Request request;
    MPI_Isend(cells, 4, MPI_INT, other, 18, WORLD, &request); // finds buffer-write
    if (turn > TURNS / 2)
      overwrite(&cells[3]);
    take(4, 18);
    MPI_Wait(&request, IGNORE);
  }
}

/* No call comes twice, so only a plan whose buffer moves can serve these. The faults come at the end. */
static void walked_arrays(void) {
  enum { STEPS = 12000 };
  int *from = calloc(STEPS, sizeof *from), *to = calloc(STEPS + 1, sizeof *to), *last = malloc(STEPS * sizeof *last - 1);
  MPI_Request requests[2], pending;
  MPI_Irecv(&to[STEPS - 9], 1, MPI_INT, 0, 41, SELF, &pending); // finds buffer-overlap
  for (int step = 0; step < STEPS; step++) {
    from[step] = step;
    MPI_Isend(&from[step], 1, MPI_INT, 0, 40, SELF, &requests[0]); // finds buffer-write
    MPI_Irecv(&to[step], 1, MPI_INT, 0, 40, SELF, &requests[1]);   // finds buffer-overlap
    MPI_Wait(&requests[1], IGNORE);
    if (step == STEPS - 5)
      overwrite(&from[step]);
    if (step)
      from[step - 1] = -1;
    MPI_Wait(&requests[0], IGNORE);
  }
  MPI_Send(out, 1, MPI_INT, 0, 41, SELF);
  MPI_Wait(&pending, IGNORE);
  EXPECT(to[STEPS - 1] == STEPS - 1);
  memset(last, 0, STEPS * sizeof *last - 1);
  for (int step = 0; step < STEPS; step++) {
    MPI_Irecv(in, 1, MPI_INT, 0, 42, SELF, &pending);
    MPI_Send(&last[step], 1, MPI_INT, 0, 42, SELF); // finds buffer-overrun
    MPI_Wait(&pending, IGNORE);
  }
  free(from), free(to), free(last);
}

/* Requests */

static void restarted_into_overlap(void) {
  static int cells[4];
  MPI_Request requests[2];
  MPI_Recv_init(cells, 4, MPI_INT, other, 19, WORLD, &requests[0]);
  MPI_Recv_init(cells, 4, MPI_INT, other, 19, WORLD, &requests[1]);
  EACH_TURN {
    MPI_Start(&requests[0]); // finds buffer-overlap
    give(19);
    if (!IS_LATE)
      MPI_Wait(&requests[0], IGNORE);
    MPI_Start(&requests[1]); // finds buffer-overlap
    give(19);
    MPI_Waitall(2, requests, IGNORE_ALL);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

static void restarted_after_free(void) {
  int *block = calloc(250, sizeof *block);
  MPI_Request request;
  MPI_Send_init(block + 100, 4, MPI_INT, other, 20, WORLD, &request); // finds buffer-free
  EACH_TURN {
    if (turn == TURNS - 1)
      free(block);
    MPI_Start(&request);
    take(4, 20);
    MPI_Wait(&request, IGNORE);
  }
  MPI_Request_free(&request);
}

static void cancelled_receives(void) {
  static int cell;
  EACH_TURN {
    MPI_Request request;
    MPI_Status status;
    int done = 0, cancelled = 0;
    MPI_Irecv(&cell, 1, MPI_INT, 0, 21, SELF, &request); // innocent
    MPI_Test(&request, &done, IGNORE);
    if (turn % 3 == 2)
      MPI_Cancel(&request);
    else
      MPI_Send(out, 1, MPI_INT, 0, 21, SELF);
    while (!done)
      MPI_Test(&request, &done, &status);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(cancelled == (turn % 3 == 2));
  }
}

/* Only one request is ever complete, and the next one that is posted gets its handle. */
static void reposted_array(void) {
  static int cells[SLOTS];
  MPI_Request requests[SLOTS];
  for (int turn = 0; turn < (TURNS + 1) * SLOTS; turn++) {
    int slot = turn % SLOTS, index = slot, done = 0;
    MPI_Testany(turn < SLOTS ? turn : SLOTS, requests, &(int){0}, &(int){0}, IGNORE);
    if (turn >= SLOTS) {
      MPI_Send(out, 1, MPI_INT, 0, 100 + slot, SELF);
      if (turn % 5 == 0)
        MPI_Waitany(SLOTS, requests, &index, IGNORE);
      else if (turn % 5 == 1)
        MPI_Wait(&requests[slot], IGNORE);
      while (turn % 5 == 2 && !done)
        MPI_Testsome(SLOTS, requests, &done, &index, IGNORE_ALL);
      while (turn % 5 == 3 && !done)
        MPI_Testany(SLOTS, requests, &index, &done, IGNORE);
      while (turn % 5 == 4 && !done)
        MPI_Test(&requests[slot], &done, IGNORE);
    }
    EXPECT(index == slot);
    if (turn < TURNS * SLOTS)
      MPI_Irecv(&cells[slot], 1, MPI_INT, 0, 100 + slot, SELF, &requests[slot]); // innocent
  }
}

/* The last request takes the place of each that is done. Once, it is dropped instead. */
static void compacted_array(void) {
  static int cells[TURNS][SLOTS];
  EACH_TURN {
    MPI_Request requests[SLOTS];
    for (int slot = 0; slot < SLOTS; slot++)
      MPI_Irecv(&cells[IS_LATE][slot], 1, MPI_INT, 0, 200 + 10 * turn + slot, SELF, &requests[slot]); // finds request-leak
    for (int left = SLOTS, slot = 0, index; left > IS_LATE; slot++) {
      MPI_Send(out, 1, MPI_INT, 0, 200 + 10 * turn + slot, SELF);
      MPI_Waitany(left, requests, &index, IGNORE);
      requests[index] = requests[--left];
    }
  }
}

/* Small sends are complete at once, and MPI gives them all one handle. */
static void shared_handles(void) {
  static int cells[SLOTS];
  EACH_TURN {
    MPI_Request requests[SLOTS];
    for (int slot = 0; slot < SLOTS; slot++)
      MPI_Isend(&cells[slot], 1, MPI_INT, other, 22, WORLD, &requests[slot]); // innocent
    for (int slot = 0; slot < SLOTS; slot++)
      take(1, 22);
    MPI_Barrier(WORLD);
    for (int left = SLOTS, index; left; left--) {
      MPI_Waitany(SLOTS, requests, &index, IGNORE);
      cells[index]++;
    }
  }
}

/* Callbacks */

static int report_nothing(void *unused, MPI_Status *status) {
  MPI_Status_set_elements(status, MPI_BYTE, 0);
  return MPI_Status_set_cancelled(status, 0);
}

static int cancel_nothing(void *unused, int is_complete) { return MPI_SUCCESS; }

static MPI_Request request_that_calls(int (*when_freed)(void *), void *argument) {
  MPI_Request request;
  MPI_Grequest_start(report_nothing, when_freed, cancel_nothing, argument, &request);
  MPI_Grequest_complete(request);
  return request;
}

static int test_until_done(void *request) {
  for (int done = 0; !done;)
    MPI_Test(request, &done, IGNORE);
  return MPI_SUCCESS;
}

static void completed_by_callback(void) {
  static int cell;
  EACH_TURN {
    MPI_Request inner;
    MPI_Irecv(&cell, 1, MPI_INT, 0, 23, SELF, &inner); // innocent
    MPI_Test(&inner, &(int){0}, IGNORE);
    MPI_Send(out, 1, MPI_INT, 0, 23, SELF);
    MPI_Request outer = request_that_calls(test_until_done, &inner);
    MPI_Waitany(1, &outer, &(int){0}, IGNORE);
    EXPECT(inner == MPI_REQUEST_NULL);
  }
}

static jmp_buf recovery;

static void jump_back(MPI_Comm *comm, int *code, ...) { longjmp(recovery, 1); }

static void carry_on(MPI_Comm *comm, int *code, ...) {}

static void handle_errors(MPI_Comm_errhandler_function *function) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(function, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Comm_set_errhandler(SELF, handler);
  MPI_Errhandler_free(&handler);
}

/* A tag is no part of a plan, so a call that follows one can still be refused. */
static void refused_sends(void) {
  EACH_ROUND {
    handle_errors(round % 2 ? jump_back : carry_on);
    EACH_TURN {
      if (!setjmp(recovery))
        MPI_Send(out, 1, MPI_INT, other, IS_LATE ? -7 : 24, WORLD);
      if (!IS_LATE)
        take(1, 24);
    }
  }
}

/* Threads */

static MPI_Request handed_over;
static int threads_cell;

static void *post_and_leave(void *unused) {
  EACH_TURN {
    MPI_Isend(&threads_cell, 1, MPI_INT, other, 25, WORLD, &handed_over); // finds buffer-write
    take(1, 25);
    if (turn < TURNS - 1)
      MPI_Waitany(1, &handed_over, &(int){0}, IGNORE);
  }
  return unused;
}

static void passing_threads(void) {
  EACH_ROUND {
    pthread_t thread;
    pthread_create(&thread, NULL, post_and_leave, NULL);
    pthread_join(thread, NULL);
    if (IS_LAST_ROUND)
      overwrite(&threads_cell);
    MPI_Wait(&handed_over, IGNORE);
  }
}

static MPI_Datatype shared_row;

static void *replace_row(void *length) {
  MPI_Type_free(&shared_row);
  shared_row = row_of(*(int *)length, MPI_INT);
  return NULL;
}

static void freed_by_another_thread(void) {
  int *block = calloc(ROUNDS - 1, sizeof *block);
  shared_row = row_of(1, MPI_INT);
  EACH_ROUND {
    pthread_t thread;
    pthread_create(&thread, NULL, replace_row, &(int){1 + round});
    pthread_join(thread, NULL);
    EACH_TURN MPI_Sendrecv(block, 1, shared_row, other, 26, in, 1, shared_row, other, 26, WORLD, IGNORE); // finds buffer-overrun
  }
  MPI_Type_free(&shared_row);
  free(block);
}

/* The test looks at the job's counters before it ends. */
static void every_trap(int has_threads) {
  other_members(), larger_communicator(), other_signature(), longer_datatype(), other_operation(), other_window();
  shrunk_block(), smaller_successor(), protected_page(), unmapped_page(), other_library();
  two_callers(), returned_frame(), varying_frames();
  planned_overlap(), partial_overlap(), unplanned_overlap(), overlap_of_unplanned(), interleaved_columns();
  freed_in_flight(), written_in_flight();
  walked_arrays();
  restarted_into_overlap(), restarted_after_free(), cancelled_receives(), reposted_array(), compacted_array(), shared_handles();
  if (has_threads)
    passing_threads(), freed_by_another_thread();
  else /* MPICH would hold its lock */
    completed_by_callback(), refused_sends();
  say_ready();
  pass_gate("go");
}

static void traps(void) { every_trap(0); }

static void traps_with_threads(void) { every_trap(1); }

/* Each of the rest is a job of its own. */

static void take_from_first(void) { MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); }

/* Rank 0 is left with tags 1 and 4. It has finished 3 by another call, and taken 5 out of the array. */
static void late_deadlock(void) {
  static int cells[SLOTS];
  EACH_TURN {
    MPI_Request requests[SLOTS];
    for (int slot = 0; slot < SLOTS; slot++)
      if (rank == 0)
        MPI_Irecv(&cells[slot], 1, MPI_INT, 1, slot, WORLD, &requests[slot]);
      else if (!IS_LATE || (slot != 1 && slot < 4))
        give(slot);
    for (int left = SLOTS, count = SLOTS; rank == 0 && left; left--) {
      if (IS_LATE && left == SLOTS - 1)
        MPI_Wait(&requests[3], IGNORE), count--;
      MPI_Waitany(count, requests, &(int){0}, IGNORE); // WAITANY
    }
    if (rank == 0)
      give(0);
    else if (!IS_LATE)
      take_from_first();
    else
      take_from_first(); // SECOND CALLER
  }
}

static void test_from_another_library(void) {
  MPI_Request request;
  MPI_Irecv(in, 1, MPI_INT, 0, 0, SELF, &request);
  EACH_ROUND {
    void *library = open_library(IS_LAST_ROUND);
    EACH_TURN((void (*)(MPI_Request *))dlsym(library, "test_request"))(&request);
    dlclose(library);
  }
  MPI_Send(out, 1, MPI_INT, 0, 0, SELF);
  MPI_Wait(&request, IGNORE);
}

/* A persistent request is the program's again once it has been waited for. */
static void restarted_after_jump(void) {
  int *block = calloc(1, sizeof *block);
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Send_init(block, 1, MPI_INT, other, 0, WORLD, &requests[0]);
  handle_errors(jump_back);
  if (!setjmp(recovery))
    MPI_Waitany(2, requests, NULL, IGNORE);
  EACH_TURN {
    MPI_Start(&requests[0]);
    take(1, 0);
    MPI_Barrier(WORLD);
    if (turn == TURNS - 1)
      free(block); // FREED AFTER JUMP
    MPI_Wait(&requests[0], IGNORE);
  }
  MPI_Request_free(&requests[0]);
}

static sem_t handle_is_free, may_return;

static int pause_within_mpi(void *unused) {
  sem_post(&handle_is_free);
  sem_wait(&may_return);
  return MPI_SUCCESS;
}

static void *wait_slowly(void *request) {
  MPI_Request requests[] = {*(MPI_Request *)request, request_that_calls(pause_within_mpi, NULL)};
  MPI_Waitall(2, requests, IGNORE_ALL);
  return NULL;
}

/* One thread has tested a request. Another is still returning from its wait for it when the first gets the handle again. */
static void handle_from_a_waiting_thread(void) {
  MPI_Request first, second;
  pthread_t thread;
  sem_init(&handle_is_free, 0, 0);
  sem_init(&may_return, 0, 0);
  MPI_Irecv(&in[0], 1, MPI_INT, 0, 0, SELF, &first);
  MPI_Test(&first, &(int){0}, IGNORE);
  MPI_Send(out, 1, MPI_INT, 0, 0, SELF);
  pthread_create(&thread, NULL, wait_slowly, &first);
  sem_wait(&handle_is_free);
  MPI_Irecv(&in[1], 1, MPI_INT, 0, 1, SELF, &second);
  EXPECT(second == first);
  MPI_Send(out, 1, MPI_INT, 0, 1, SELF);
  test_until_done(&second);
  sem_post(&may_return);
  pthread_join(thread, NULL);
}

static void watched_line(void) {
  static int cells[PAGE], room[PAGE]; /* too large for the CPU's watchpoints */
  say_ready();
  pass_gate("go");
  EACH_TURN {
    MPI_Request request;
    MPI_Isend(cells, PAGE, MPI_INT, 0, 0, SELF, &request); // WATCHED
    if (turn >= TURNS - 2)
      cells[PAGE / 2]++; // WRITTEN TWICE
    MPI_Recv(room, PAGE, MPI_INT, 0, 0, SELF, IGNORE);
    MPI_Wait(&request, IGNORE);
  }
}

SCENARIO_MAIN(SCENARIO(traps), SCENARIO(traps_with_threads), SCENARIO(late_deadlock), SCENARIO(test_from_another_library),
              SCENARIO(restarted_after_jump), SCENARIO(handle_from_a_waiting_thread), SCENARIO(watched_line))
