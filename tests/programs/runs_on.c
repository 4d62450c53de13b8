/* Jobs that go on until the file "go" appears, most of them after an error in their first turn. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank;
static volatile sig_atomic_t caught;

#ifdef OWN_ALLOCATOR
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);
void __libc_free(void *ptr);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void *malloc(size_t size) { return __libc_malloc(size); }

void free(void *ptr) { __libc_free(ptr); }
#endif

static void note(int number) { caught = number; }

static void say(const char *word) {
  printf("%s\n", word);
  (void)fflush(stdout);
}

static int is_over(void) { return caught || access("go", F_OK) == 0; }

static void iterate(void) {
  static int mine;
  static int any;
  for (int turn = 0; !any; turn++) {
    usleep(2000);
    mine = is_over();
    if (turn % 2)
      MPI_Barrier(MPI_COMM_WORLD);                                   // EVERY_OTHER
    MPI_Allreduce(&mine, &any, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); // EVERY_TURN
    if (turn == 6)
      say("ready");
  }
}

static void compute(void) {
  say("ready");
  while (!is_over())
    usleep(2000); // COMPUTES
}

static void overwrite(void) {
  static double out;
  static double in;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request); // OVERWRITTEN
  out += 1;
  MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void confuse_types(void) {
  static float value;
  if (rank == 0)
    MPI_Send(&value, 1, MPI_FLOAT, 1, 0, MPI_COMM_WORLD);
  else if (rank == 1)
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // AS_INT
}

static void confuse_operations(void) {
  static int in;
  static int out;
  MPI_Allreduce(&in, &out, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD); // OPERATIONS
}

static void overrun_local(void) {
  static int in[5];
  static MPI_Status status;
  int four[4] = {0};
  MPI_Sendrecv(four, 5, MPI_INT, 0, 0, in, 5, MPI_INT, 0, 0, MPI_COMM_SELF, &status); // LOCAL
}

/* Its receive is larger than its buffer, but the message fits. */
static void receive_generously(void) {
  static int out;
  int *in = malloc(sizeof *in);
  MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, in, 64, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  free(in);
}

static void wait_for_each_other(void) {
  static int value;
  if (rank < 2)
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // STUCK
}

static void catch_signals(void) {
  const int numbers[] = {SIGTERM, SIGALRM, SIGURG};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    sigaction(numbers[i], &(struct sigaction){.sa_handler = note}, NULL);
}

static const struct {
  const char *name;
  void (*run)(void);
} steps[] = {{"iterate", iterate},
             {"compute", compute},
             {"overwrite", overwrite},
             {"types", confuse_types},
             {"local", overrun_local},
             {"operations", confuse_operations},
             {"generous", receive_generously},
             {"deadlock", wait_for_each_other},
             {"catch", catch_signals}};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Bcast(&(int){0}, 1, MPI_INT, 0, MPI_COMM_WORLD); // SETUP
  for (int word = 1; word < argc; word++)
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
      if (strcmp(argv[word], steps[i].name) == 0)
        steps[i].run();
  printf("finished with signal %d\n", (int)caught);
  MPI_Finalize();
}
