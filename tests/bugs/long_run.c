/* long_run STEPS WEAR BUG WHEN: each step wears out the tables that WEAR names, or "all". BUG is "none", or one that is made
 * at the "start", in the "middle" or at the "end". "silent" is all those that let the job go on. It then waits for a file "go"
 * if there is a file "wait". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, size, left, right;
static const char *wear, *bug;
static double out[1 << 17], in[1 << 17];

static int wears(const char *what) { return !strcmp(wear, "all") || strstr(wear, what); }
static int has(const char *what) { return !strcmp(bug, what); }
static int is_silent(const char *what) { return has("silent") || has(what); }

static void use_tag(int step, int is_wrong) {
  MPI_Datatype type = is_wrong && rank == 0 && has("turn_type") ? MPI_LONG : MPI_DOUBLE;
  MPI_Request request;
  MPI_Isend(out, 1, type, right, step, WORLD, &request); // turn_type turn_unreceived
  if (!(is_wrong && rank == 1 && has("turn_unreceived")))
    MPI_Recv(in, 1, MPI_DOUBLE, left, step, WORLD, IGNORE);
  MPI_Wait(&request, IGNORE);
}

static void use_bytes(int step) {
  MPI_Sendrecv(out, 2, MPI_INT, right, 1000000 + step, in, 8, MPI_BYTE, left, 1000000 + step, WORLD, IGNORE);
}

static void use_comm(int is_wrong) {
  MPI_Comm comm;
  int counts[] = {1, 1, 1, 1}, starts[] = {0, 2, 4, 6};
  MPI_Comm_dup(WORLD, &comm);
  MPI_Allreduce(out, in, 1, MPI_DOUBLE, is_wrong && rank == 1 && has("turn_operation") ? MPI_MAX : MPI_SUM, comm); // turn_operation
  MPI_Sendrecv(out, 1, MPI_DOUBLE, right, 0, in, 1, MPI_DOUBLE, left, 0, comm, IGNORE);
  counts[1] += is_wrong && has("turn_pairs");
  MPI_Gatherv(out, 1, MPI_DOUBLE, in, counts, starts, MPI_DOUBLE, 0, comm); // turn_pairs
  if (!(is_wrong && rank == 1 && has("turn_absent")))
    MPI_Bcast(in, 0, MPI_INT, 0, comm); // turn_absent
  MPI_Comm_free(&comm);
}

static void use_group(int step) {
  MPI_Group all;
  MPI_Comm comm;
  MPI_Comm_group(WORLD, &all);
  MPI_Comm_create_group(WORLD, all, step % 30000, &comm);
  MPI_Barrier(comm);
  MPI_Comm_free(&comm);
  MPI_Group_free(&all);
}

static MPI_Datatype record(int firsts, MPI_Datatype first, int rest, MPI_Datatype second) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){firsts, rest}, (MPI_Aint[]){0, 4 * firsts}, (MPI_Datatype[]){first, second}, &type);
  MPI_Type_commit(&type);
  return type;
}

static void use_type(int step) {
  MPI_Datatype type = record(1 + step / 400, MPI_INT, 1 + step % 400, MPI_CHAR);
  MPI_Sendrecv(out, 1, type, right, 3, in, 1, type, left, 3, WORLD, IGNORE);
  MPI_Type_free(&type);
}

static void use_size(int step) { MPI_Bcast(in, step % 7000, MPI_CHAR, step / 7000 % size, WORLD); }

static void leaf(void) { MPI_Sendrecv(out, 1, MPI_INT, right, 4, in, 1, MPI_INT, left, 4, WORLD, IGNORE); }
#define LEVEL(name, next)                                                                                                                  \
  static void name(int path) {                                                                                                             \
    switch (path % 4) {                                                                                                                    \
    case 0:                                                                                                                                \
      next(path / 4);                                                                                                                      \
      break;                                                                                                                               \
    case 1:                                                                                                                                \
      next(path / 4);                                                                                                                      \
      break;                                                                                                                               \
    case 2:                                                                                                                                \
      next(path / 4);                                                                                                                      \
      break;                                                                                                                               \
    default:                                                                                                                               \
      next(path / 4);                                                                                                                      \
    }                                                                                                                                      \
  }
#define LEAF(path) leaf()
LEVEL(level1, LEAF);
LEVEL(level2, level1);
LEVEL(level3, level2);
LEVEL(level4, level3);
LEVEL(level5, level4);
LEVEL(level6, level5);
LEVEL(level7, level6);
LEVEL(level8, level7);
LEVEL(use_stack, level8);

static void use_guard(int step) {
  static char *pages;
  if (!pages)
    pages = mmap(NULL, 1000L * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + (long)(step % 500) * 2 * getpagesize(), 1, step / 500 % 2 ? PROT_READ | PROT_WRITE : PROT_NONE);
}

static void use_window(void) {
  MPI_Win window;
  double *base;
  MPI_Win_allocate(8, 8, MPI_INFO_NULL, WORLD, &base, &window);
  MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
  MPI_Win_unlock(right, window);
  MPI_Win_free(&window);
}

/* These are legal, but past what the sketches can tell apart. "all" leaves them out. */
static void use_freed_receive(int step) {
  MPI_Request request;
  MPI_Irecv(NULL, 0, MPI_INT, left, 5000000 + step, WORLD, &request);
  MPI_Request_free(&request);
  MPI_Ssend(NULL, 0, MPI_INT, right, 5000000 + step, WORLD);
}

static void use_loose_type(int step) {
  MPI_Datatype type = record(1 + step / 400, MPI_INT, 1 + step % 400, MPI_CHAR);
  MPI_Sendrecv(out, 1, type, right, 5, in, sizeof in, MPI_PACKED, left, 5, WORLD, IGNORE);
  MPI_Type_free(&type);
}

static void use_loose_step(void) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Bcast(in, rank ? 1 : sizeof *in, rank ? MPI_DOUBLE : MPI_BYTE, 0, comm);
  MPI_Comm_free(&comm);
}

#define TIMES8(statement) statement statement statement statement statement statement statement statement
static void use_lines(void) { TIMES8(TIMES8(TIMES8(TIMES8(MPI_Barrier(WORLD);)) TIMES8(MPI_Barrier(WORLD);))) }

static void make_bugs(void) {
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &comm);
  if (is_silent("type") && rank == 0)
    MPI_Send(out, 1, record(1, MPI_INT, 3, MPI_FLOAT), 1, 7, WORLD);
  if (is_silent("type") && rank == 1)
    MPI_Recv(in, 1, record(1, MPI_FLOAT, 3, MPI_INT), 0, 7, WORLD, IGNORE); // type
  if (is_silent("unreceived") && rank == 0)
    MPI_Send(out, 1, MPI_SHORT, 1, 2000000, WORLD); // unreceived
  if (is_silent("operation"))
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, rank ? MPI_SUM : MPI_MIN, comm); // operation
  if (is_silent("write")) {
    MPI_Issend(out + 100, 1, MPI_DOUBLE, right, 1, comm, &request);
    out[100]++;
    MPI_Recv(in, 1, MPI_DOUBLE, left, 1, comm, IGNORE);
    MPI_Wait(&request, IGNORE); // write
  }
  if (has("truncation") && rank == 0) {
    MPI_Send(out, 20, MPI_DOUBLE, 1, 6, WORLD); // truncation
    MPI_Send(out, 100, MPI_DOUBLE, 1, 6, WORLD);
  }
  if (has("truncation") && rank == 1)
    MPI_Recv(in, 10, MPI_DOUBLE, 0, 6, WORLD, IGNORE);
  if (has("deadlock") && rank == 0)
    MPI_Send(out, 1, MPI_DOUBLE, 1, 8, WORLD);
  if (has("deadlock"))
    MPI_Recv(in, 1, MPI_DOUBLE, left, 9, WORLD, IGNORE); // deadlock
  if (has("skipped") && rank != 1)
    MPI_Barrier(comm); // skipped
  MPI_Comm_free(&comm);
  for (int tag = 0; has("flood") && rank == 0 && tag < 20000; tag++)
    MPI_Send(&(float){0}, 1, MPI_FLOAT, 1, 3000000 + tag, WORLD); // flood
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size, right = (rank + 1) % size;
  wear = argv[2], bug = argv[3];
  int steps = atoi(argv[1]), when = !strcmp(argv[4], "start") ? 0 : !strcmp(argv[4], "middle") ? steps / 2 : steps;
  for (int step = 0; step <= steps; step++) {
    if (step == when)
      make_bugs();
    if (wears("tags"))
      use_tag(step, step == when);
    if (wears("bytes"))
      use_bytes(step);
    if (wears("comms"))
      use_comm(step == when);
    if (wears("groups"))
      use_group(step);
    if (wears("types"))
      use_type(step);
    if (wears("sizes"))
      use_size(step);
    if (wears("stacks"))
      use_stack(step);
    if (wears("guards"))
      use_guard(step);
    if (strstr(wear, "freed"))
      use_freed_receive(step);
    if (strstr(wear, "loose_type"))
      use_loose_type(step);
    if (strstr(wear, "loose_step"))
      use_loose_step();
    if (strstr(wear, "lines") && step == 0)
      use_lines();
    if (wears("windows") && step % 100 == 0)
      use_window();
  }
  if (strstr(wear, "freed"))
    MPI_Barrier(WORLD); /* MPICH does not match a freed receive during MPI_Finalize */
  puts("ready");
  fflush(stdout);
  while (access("wait", F_OK) == 0 && access("go", F_OK) != 0)
    usleep(10000);
  MPI_Finalize();
}
