/* Each scenario frees a buffer at the first moment that the standard allows. */
#include "gate.h"
#include "scenarios.h"
#include <pthread.h>
#include <setjmp.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORMS = 9, MANY = 40 };

static void complete(int form, MPI_Request *request) {
  int flag = 0;
  int index = 0;
  MPI_Status status;
  while (!flag) {
    flag = 1;
    if (form == 0)
      MPI_Wait(request, &status);
    if (form == 1)
      MPI_Waitall(1, request, &status);
    if (form == 2)
      MPI_Waitany(1, request, &index, &status);
    if (form == 3)
      MPI_Waitsome(1, request, &flag, &index, &status);
    if (form == 4)
      MPI_Test(request, &flag, &status);
    if (form == 5)
      MPI_Testall(1, request, &flag, &status);
    if (form == 6)
      MPI_Testany(1, request, &index, &flag, &status);
    if (form == 7)
      MPI_Testsome(1, request, &flag, &index, &status);
    if (form == 8)
      MPI_Request_get_status(*request, &flag, &status);
  }
}

static void every_completion(void) {
  for (int persistent = 0; persistent < 2; persistent++)
    for (int form = 0; form < FORMS; form++) {
      int *buffers[3] = {calloc(1, 4), calloc(1, 4), calloc(1, 4)};
      MPI_Request requests[3];
      int got = 0;
      *buffers[1] = form;
      (persistent ? MPI_Recv_init : MPI_Irecv)(buffers[0], 1, MPI_INT, other, 0, WORLD, &requests[0]);
      (persistent ? MPI_Send_init : MPI_Isend)(buffers[1], 1, MPI_INT, other, 0, WORLD, &requests[1]);
      (persistent ? MPI_Send_init : MPI_Isend)(buffers[2], 1, MPI_INT, other, 1, WORLD, &requests[2]);
      if (persistent)
        MPI_Startall(3, requests);
      MPI_Recv(&got, 1, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE);
      for (int i = 2; i >= 0; i--) {
        complete(form, &requests[i]);
        EXPECT(i || *buffers[0] == form);
        free(buffers[i]);
        EXPECT((requests[i] == MPI_REQUEST_NULL) == (!persistent && form != 8));
        if (form == 8)
          MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        if (persistent)
          MPI_Request_free(&requests[i]);
      }
    }
}

/* Eager sends share a handle natively. Here the handles are copied and shuffled. */
static void shuffled_handles(void) {
  struct {
    MPI_Request request;
    int *buffer;
  } sends[MANY];
  for (int i = 0; i < MANY; i++) {
    MPI_Request request;
    sends[i].buffer = calloc(1, sizeof(int));
    MPI_Isend(sends[i].buffer, 1, MPI_INT, other, 0, WORLD, &request);
    sends[i].request = request;
  }
  for (int i = 0, got = 0; i < MANY; i++)
    MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
  for (int left = MANY; left; left--) {
    int pick = left * 7 % 11 % left;
    MPI_Request copy = MPI_Request_f2c(MPI_Request_c2f(sends[pick].request));
    complete(left % (FORMS - 1), &copy);
    free(sends[pick].buffer);
    sends[pick] = sends[left - 1];
  }
}

static void some_of_many(void) {
  MPI_Request requests[2 * MANY];
  int *buffers[2 * MANY];
  int done[2 * MANY];
  for (int i = 0; i < 2 * MANY; i++) {
    buffers[i] = calloc(1, sizeof(int));
    if (i % 2)
      MPI_Isend(buffers[i], 1, MPI_INT, other, 0, WORLD, &requests[i]);
    else
      MPI_Irecv(buffers[i], 1, MPI_INT, other, 0, WORLD, &requests[i]);
  }
  int total = 0;
  for (int count = 0; count != MPI_UNDEFINED;) {
    MPI_Waitsome(2 * MANY, requests, &count, done, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++, total++)
      free(buffers[done[i]]);
  }
  EXPECT(total == 2 * MANY);
}

static void freed_request(void) {
  int *out = calloc(5000, sizeof *out);
  static int in[5000];
  MPI_Request request;
  MPI_Isend(out, 5000, MPI_INT, other, 0, WORLD, &request);
  MPI_Request_free(&request);
  MPI_Recv(in, 5000, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
  free(out);
}

static void cancelled_and_waited(void) {
  int *in = malloc(sizeof *in);
  int cancelled = 0;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(in, 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  EXPECT(cancelled);
  free(in);
}

static void nothing_to_transfer(void) {
  int *buffer = calloc(4, sizeof *buffer);
  MPI_Request requests[5];
  MPI_Isend(buffer, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
  MPI_Irecv(buffer, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
  MPI_Isend(buffer, 0, MPI_INT, other, 0, WORLD, &requests[2]);
  MPI_Irecv(buffer, 0, MPI_INT, other, 0, WORLD, &requests[3]);
  MPI_Recv_init(buffer, 4, MPI_INT, other, 0, WORLD, &requests[4]);
  free(buffer);
  MPI_Waitall(5, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[4]);
}

static void ignored_arguments(void) {
  int mine = 1;
  int sum = 0;
  int all[2];
  int *unused = calloc(2, sizeof *unused);
  MPI_Request requests[2];
  MPI_Ireduce(&mine, rank ? unused : &sum, 1, MPI_INT, MPI_SUM, 0, WORLD, &requests[0]);
  MPI_Igather(&mine, 1, MPI_INT, rank ? unused : all, 1, MPI_INT, 0, WORLD, &requests[1]);
  free(unused);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void window_synchronisation(void) {
  int *exposed = NULL;
  MPI_Win window;
  MPI_Request request;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
  int *buffer = calloc(1, sizeof(int));
  MPI_Win_fence(0, window);
  MPI_Put(buffer, 1, MPI_INT, other, 0, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  free(buffer);
  MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window);
  buffer = calloc(1, sizeof(int));
  MPI_Get(buffer, 1, MPI_INT, other, 0, 1, MPI_INT, window);
  MPI_Win_flush_local(other, window);
  free(buffer);
  buffer = calloc(1, sizeof(int));
  MPI_Rput(buffer, 1, MPI_INT, other, 1, 1, MPI_INT, window, &request);
  MPI_Win_unlock(other, window); /* completes the put, though not its request */
  free(buffer);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_free(&window);
}

static int wait_in_callback(MPI_Comm comm, int key, void *requests, void *extra) {
  (void)comm, (void)key, (void)extra;
  return MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void completed_by_callback(void) {
  int *out = calloc(2, sizeof *out);
  int key = 0;
  MPI_Comm comm;
  MPI_Request requests[2];
  for (int i = 0; i < 2; i++)
    MPI_Isend(&out[i], 1, MPI_INT, other, 0, WORLD, &requests[i]);
  for (int i = 0, got = 0; i < 2; i++)
    MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_in_callback, &key, NULL);
  MPI_Comm_set_attr(comm, key, requests);
  MPI_Comm_free(&comm);
  EXPECT(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
  free(out);
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *error, ...) {
  (void)comm, (void)error;
  longjmp(escape, 1);
}

static void after_a_jump(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(jump_out, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  if (!setjmp(escape))
    MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD);
  every_completion();
}

static void in_a_forked_child(void) {
  int *in = malloc(sizeof *in);
  int status = 0;
  MPI_Request request;
  MPI_Irecv(in, 1, MPI_INT, other, 0, WORLD, &request);
  pid_t child = fork();
  if (child == 0) {
    free(in);
    _exit(0);
  }
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  free(in);
}

/* Each form is one call site, as in a program's polling loop. */
static void poll_once(int form, int count, MPI_Request *requests) {
  int flag = 0;
  int indices[MANY];
  if (form == 0)
    MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
  if (form == 1)
    MPI_Testall(count, requests, &flag, MPI_STATUSES_IGNORE);
  if (form == 2)
    MPI_Testany(count, requests, indices, &flag, MPI_STATUS_IGNORE);
  if (form == 3)
    MPI_Testsome(count, requests, &flag, indices, MPI_STATUSES_IGNORE);
}

/* The handles and their number change between polls, with no other MPI call in between. */
static void shuffled_while_polled(void) {
  unsigned seed = 1;
  for (int round = 0; round < 40; round++) {
    int *buffers[MANY];
    MPI_Request requests[MANY];
    for (int i = 0; i < MANY; i++)
      if (i % 8)
        MPI_Irecv(buffers[i] = calloc(1, 4), 1, MPI_INT, other, i, WORLD, &requests[i]);
      else /* these share one handle */
        MPI_Isend(buffers[i] = calloc(1, 4), 1, MPI_INT, MPI_PROC_NULL, i, WORLD, &requests[i]);
    for (int left = MANY, sent = 0, count = MANY; left;) {
      int one = rand_r(&seed) % MANY;
      int whim = rand_r(&seed) % 32;
      if (whim == 0 && sent < MANY && sent++ % 8)
        MPI_Send(&round, 1, MPI_INT, other, sent - 1, WORLD);
      if (whim == 1)
        count = 1 + one;
      if (whim > 24) {
        MPI_Request request = requests[0];
        int *buffer = buffers[0];
        requests[0] = requests[one], buffers[0] = buffers[one];
        requests[one] = request, buffers[one] = buffer;
      }
      poll_once(round % 4, count, requests);
      left = MANY - sent;
      for (int i = 0; i < MANY; i++) {
        left += requests[i] != MPI_REQUEST_NULL;
        if (requests[i] == MPI_REQUEST_NULL) {
          free(buffers[i]);
          buffers[i] = NULL;
        }
      }
    }
  }
}

/* MPI knows both sends by the first one's handle, which takes the second one's place in the loop. */
static void twins_while_polled(void) {
  if (rank) {
    pass_gate("swapped");
    MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD);
    return;
  }
  int *buffers[3] = {calloc(1, 4), calloc(1, 4), calloc(1, 4)};
  MPI_Request sends[2];
  MPI_Request polled[2];
  for (int i = 0; i < 2; i++)
    MPI_Isend(buffers[i], 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &sends[i]);
  MPI_Irecv(buffers[2], 1, MPI_INT, other, 0, WORLD, &polled[1]);
  for (volatile int turn = 0; polled[1] != MPI_REQUEST_NULL; turn++) {
    polled[0] = sends[turn < 4];
    if (turn == 4)
      EXPECT(mkdir("swapped", 0700) == 0);
    poll_once(1, 2, polled);
  }
  free(buffers[0]);
  free(buffers[2]);
  MPI_Wait(&sends[1], MPI_STATUS_IGNORE);
  free(buffers[1]);
}

static void *exchange_often(void *argument) {
  int tag = *(int *)argument;
  for (int step = 0; step < 500; step++) {
    int *buffers[4];
    MPI_Request requests[4];
    for (int i = 0; i < 4; i++) {
      buffers[i] = calloc(1, sizeof(int));
      *buffers[i] = i < 2 ? -1 : step;
      if (i < 2)
        MPI_Irecv(buffers[i], 1, MPI_INT, rank, tag, WORLD, &requests[i]);
      else
        MPI_Isend(buffers[i], 1, MPI_INT, rank, tag, WORLD, &requests[i]);
    }
    for (int i = 3; i >= 0; i--) {
      complete(step % (FORMS - 1), &requests[i]);
      EXPECT(*buffers[i] == step);
      free(buffers[i]);
    }
  }
  return NULL;
}

static void many_threads(void) {
  pthread_t threads[4];
  int tags[4] = {0, 1, 2, 3};
  for (int i = 0; i < 4; i++)
    pthread_create(&threads[i], NULL, exchange_often, &tags[i]);
  for (int i = 0; i < 4; i++)
    pthread_join(threads[i], NULL);
}

SCENARIO_MAIN(SCENARIO(every_completion), SCENARIO(shuffled_handles), SCENARIO(some_of_many), SCENARIO(freed_request),
              SCENARIO(cancelled_and_waited), SCENARIO(nothing_to_transfer), SCENARIO(ignored_arguments), SCENARIO(window_synchronisation),
              SCENARIO(completed_by_callback), SCENARIO(after_a_jump), SCENARIO(in_a_forked_child), SCENARIO(shuffled_while_polled),
              SCENARIO(twins_while_polled), SCENARIO(many_threads))
