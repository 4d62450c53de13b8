/* Threads that call MPI. The first argument is the level to ask for, and the second says what they do. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sem_t inside, done;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int rank, size;

static void in_threads(int count, void *(*work)(void *)) {
  pthread_t threads[8];
  for (int i = 0; i < count; i++)
    pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
}

static void *take_turns(void *unused) {
  for (int i = 0; i < 2000; i++) {
    int got, found;
    pthread_mutex_lock(&turn);
    MPI_Sendrecv(&i, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); // turn
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);                                   // probe
    pthread_mutex_unlock(&turn);
  }
  return unused;
}

static void *intrude(void *unused) {
  sem_wait(&inside);
  MPI_Barrier(MPI_COMM_SELF); // intruder
  sem_post(&done);
  return unused;
}

/* Holds its thread in MPI at a point where the other does no harm. */
static int linger(void *state, MPI_Status *status) {
  (void)state, (void)status;
  sem_post(&inside);
  sem_wait(&done);
  return MPI_SUCCESS;
}

static int release(void *state) { return state != NULL; }

static int cancel(void *state, int complete) { return state && complete; }

static void overlap(void) {
  pthread_t thread;
  MPI_Request request;
  MPI_Status status;
  MPI_Grequest_start(linger, release, cancel, NULL, &request);
  MPI_Grequest_complete(request);
  pthread_create(&thread, NULL, intrude, NULL);
  MPI_Wait(&request, &status); // lingerer
  pthread_join(thread, NULL);
}

static void *ask(void *unused) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int answer, other;
  for (int i = 0; i < 1000; i++) {
    MPI_Initialized(&answer);
    MPI_Finalized(&answer);
    MPI_Query_thread(&answer);
    MPI_Is_thread_main(&answer);
    MPI_Get_version(&answer, &other);
    MPI_Get_library_version(text, &answer);
    MPI_Error_string(MPI_ERR_TAG, text, &answer);
    MPI_Comm_rank(MPI_COMM_WORLD, &answer);
    MPI_Wtime();
  }
  return unused;
}

static void *idle(void *unused) {
  pause();
  return unused;
}

/* All that any level allows. */
static void beside_others(void) {
  pthread_t asker, idler;
  pthread_create(&idler, NULL, idle, NULL);
  pthread_create(&asker, NULL, ask, NULL);
  take_turns(NULL);
  pthread_join(asker, NULL);
}

static void *make_group(void *unused) {
  MPI_Group group;
  MPI_Comm_group(MPI_COMM_WORLD, &group); // grouping
  return unused;
}

/* Until then, the job looks deadlocked. */
static void *send_late(void *unused) {
  usleep(1200000);
  MPI_Send(&size, 1, MPI_INT, 0, 0, MPI_COMM_SELF); // belated
  return unused;
}

static void await_late_thread(void) {
  pthread_t thread;
  int got;
  pthread_create(&thread, NULL, send_late, NULL);
  MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); // awaiting
  pthread_join(thread, NULL);
}

static void *run(void *context) {
  char **argv = context;
  int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE}, provided;
  MPI_Init_thread(NULL, NULL, levels[atoi(argv[1])], &provided); // level
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; strstr(argv[2], "warm") && i < 1000000; i++)
    MPI_Barrier(MPI_COMM_SELF);
  if (strstr(argv[2], "beside"))
    beside_others();
  MPI_Barrier(MPI_COMM_WORLD); // before
  for (int i = 0; strstr(argv[2], "turns") && i < 3; i++)
    in_threads(4, take_turns);
  if (strstr(argv[2], "overlap"))
    overlap();
  if (strstr(argv[2], "group"))
    in_threads(1, make_group);
  if (strstr(argv[2], "late"))
    await_late_thread();
  MPI_Finalize();
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  sem_init(&inside, 0, 0);
  sem_init(&done, 0, 0);
  /* MPI's main thread need not be the process's. */
  pthread_create(&thread, NULL, run, argv);
  pthread_join(thread, NULL);
  return argc != 3;
}
