/* Each scenario builds up some state, waits for the test to look at it, and then ends properly. */
#include "gate.h"
#include "scenarios.h"
#include <pthread.h>

static void hold(void) {
  say_ready();
  pass_gate("go");
}

static void every_request(void) {
  static char room[4096];
  static int out[16];
  static int in[16][4];
  int count = 0;
  int *exposed = NULL;
  MPI_Request all[16];
  MPI_Message message;
  MPI_Message unused;
  MPI_Win window;
  MPI_File file;
  MPI_Buffer_attach(room, sizeof room);
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
  MPI_File_open(WORLD, "data.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_Irecv(in[0], 4, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &all[count++]);
  MPI_Win_lock_all(0, window); /* MPICH grants it only while the other rank is in MPI */
  MPI_Barrier(WORLD);
  MPI_Isend(out, 1, MPI_INT, other, 0, WORLD, &all[count++]);
  MPI_Issend(out, 2, MPI_INT, other, 1, WORLD, &all[count++]);
  MPI_Ibsend(out, 3, MPI_INT, other, 2, WORLD, &all[count++]);
  MPI_Irsend(out, 4, MPI_INT, other, 3, WORLD, &all[count++]);
  MPI_Ssend_init(out, 1, MPI_INT, other, 4, WORLD, &all[count++]);
  MPI_Recv_init(in[1], 1, MPI_INT, other, 4, WORLD, &all[count]);
  MPI_Start(&all[count++]);
  MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &unused, MPI_STATUS_IGNORE);
  MPI_Mprobe(other, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(in[2], 2, MPI_INT, &message, &all[count++]);
  MPI_Ibarrier(WORLD, &all[count++]);
  MPI_Ireduce(out, in[3], 2, MPI_INT, MPI_MAX, 1, WORLD, &all[count++]);
  MPI_Rget(in[4], 3, MPI_INT, other, 0, 3, MPI_INT, window, &all[count++]);
  MPI_File_iwrite_at(file, 64 * rank, out, 16, MPI_INT, &all[count++]);
  hold();
  MPI_Start(&all[5]);
  MPI_Mrecv(in[5], 1, MPI_INT, &unused, MPI_STATUS_IGNORE);
  MPI_Recv(in[6], 3, MPI_INT, other, 2, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(count, all, MPI_STATUSES_IGNORE);
  MPI_Request_free(&all[5]);
  MPI_Request_free(&all[6]);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_File_close(&file);
}

static void every_comm(void) {
  int members[2] = {3, 1};
  int side = 4;
  int periodic = 0;
  MPI_Comm made[9];
  MPI_Group everyone;
  MPI_Group two;
  MPI_Request request;
  /* Uneven, so that MPI's own numbering differs between the ranks. */
  for (int i = 0; i < rank; i++)
    MPI_Comm_dup(MPI_COMM_SELF, &made[0]);
  MPI_Comm_dup(WORLD, &made[0]);
  MPI_Comm_idup(WORLD, &made[1], &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, 0, &made[2]);
  MPI_Comm_split(WORLD, rank / 2, 0, &made[3]);
  MPI_Intercomm_create(made[3], 0, WORLD, rank < 2 ? 2 : 0, 9, &made[4]);
  MPI_Comm_dup(made[4], &made[5]);
  MPI_Intercomm_merge(made[4], rank < 2, &made[6]);
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_incl(everyone, 2, members, &two);
  if (rank % 2)
    MPI_Comm_create_group(WORLD, two, 0, &made[7]);
  MPI_Cart_create(WORLD, 1, &side, &periodic, 0, &made[8]);
  MPI_Irecv(&side, 1, MPI_INT, 1, 0, made[4], &request);
  hold();
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *receive_one(void *tag) {
  int got = 0;
  MPI_Recv(&got, 1, MPI_INT, other, *(int *)tag, WORLD, MPI_STATUS_IGNORE); // THREAD
  return NULL;
}

static void blocked_threads(void) {
  pthread_t threads[2];
  int tags[2] = {11, 12};
  for (int i = 0; i < 2; i++)
    pthread_create(&threads[i], NULL, receive_one, &tags[i]);
  hold();
  for (int i = 0; i < 2; i++)
    MPI_Send(&rank, 1, MPI_INT, other, tags[i], WORLD);
  for (int i = 0; i < 2; i++)
    pthread_join(threads[i], NULL);
}

static __attribute__((noinline)) void test_often(MPI_Request *request, int times) {
  for (int i = 0, flag = 0; i < times && !flag; i++)
    MPI_Test(request, &flag, MPI_STATUS_IGNORE);
}

static void polling(void) {
  int flag = 0;
  int message = 0;
  MPI_Request request;
  for (int i = 0; i < 100; i++)
    MPI_Barrier(WORLD);
  MPI_Irecv(&message, 1, MPI_INT, 0, 1, WORLD, &request);
  test_often(&request, 300);
  test_often(&request, 200);
  for (int i = 0; i < 1000; i++)
    MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
  hold();
  MPI_Send(&flag, 1, MPI_INT, 0, 1, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* One line is given a request, then none, then the same again. */
static void polling_by_turns(void) {
  int message = 0, done = 0, position = 0;
  MPI_Request request;
  MPI_Irecv(&message, 1, MPI_INT, 0, 1, WORLD, &request);
  for (volatile int turn = 1; turn <= 3; turn++)
    MPI_Testsome(turn % 2, &request, &done, &position, MPI_STATUSES_IGNORE);
  hold();
  MPI_Send(&done, 1, MPI_INT, 0, 1, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* As many receives as the environment asks for. */
static void crowd(void) {
  const char *text = getenv("CROWD");
  int count = text ? (int)strtol(text, NULL, 10) : 1;
  int *values = calloc(count, sizeof *values);
  MPI_Request *requests = calloc(count, sizeof *requests);
  for (int i = 0; i < count; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]); // CROWD
  hold();
  for (int i = 0; i < count; i++)
    MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  EXPECT(values[count - 1] == count - 1);
  free(values);
  free(requests);
}

/* Makes and frees objects for as long as the test lets it. */
static void churn(void) {
  for (int step = 0; step < 20000 || access("go", F_OK) != 0; step++) {
    int in[4];
    int out[4] = {0};
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Irecv(in, 1, type, 0, step % 30000, comm, &request);
    MPI_Send(out, 1, type, 0, step % 30000, comm);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    if (step == 10000)
      say_ready();
  }
}

SCENARIO_MAIN(SCENARIO(every_request), SCENARIO(every_comm), SCENARIO(blocked_threads), SCENARIO(polling), SCENARIO(polling_by_turns),
              SCENARIO(crowd), SCENARIO(churn))
