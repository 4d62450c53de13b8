// Variables that change in every way that `mpi watch` has to follow.
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct cell {
  double mass;
  int visits;
  unsigned flag : 1;
};

double dt = 1;
double field[100], ghosts[20000];
int shared, received, from_kernel;
static jmp_buf way_out;

static void *work(void *unused) {
  shared = 7; // THREAD
  return unused;
}

static int sum_to(int last) {
  int sum = 0;
  for (int i = 1; i <= last; i++) // LOOP
    sum += i;                     // ADD
  return sum;                     // SUMMED
}

static void jump(void) {
  int doomed = 1;
  longjmp(way_out, doomed); // JUMP
}

static void read_from_pipe(void) {
  int ends[2], value = 9;
  if (pipe(ends) || write(ends[1], &value, sizeof value) < 0 || read(ends[0], &from_kernel, sizeof from_kernel) < 0)
    abort();
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  struct cell *cell = calloc(1, sizeof *cell);
  for (int step = 0; step < 9; step++) { // STEPS
    if (step == 3 && rank == 1)
      dt = -1; // NEGATIVE
    if (step == 6)
      dt = 2;                    // TWO
    MPI_Barrier(MPI_COMM_WORLD); // BARRIER
  }
  cell->visits = rank + 1; // MEMBER
  double source[100] = {[40] = 2.5};
  volatile size_t bytes = sizeof source;
  memcpy(field, source, bytes);                                         // COPY
  MPI_Allreduce(&rank, &received, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); // REDUCE
  static double edge[20000] = {[19000] = 4};
  MPI_Sendrecv(edge, 20000, MPI_DOUBLE, rank ^ 1, 0, ghosts, 20000, MPI_DOUBLE, rank ^ 1, 0, // LARGE
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  int total = sum_to(2); // SHORT_SUM
  total += sum_to(50000);
  if (!setjmp(way_out))
    jump();
  total += sum_to(3);
  read_from_pipe(); // READ
  free(cell);       // FREE
  MPI_Finalize();
  return !total;
}
