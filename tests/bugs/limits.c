/* Programs that go past one of the shim's limits, some of them as MPIDBG_SHRINK lowers them. Each
 * checks its own results. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "scenarios.h"

#define SELF MPI_COMM_SELF
#define TEN(x) x x x x x x x x x x

enum { CROWD = 5000 };

static void echo(const int *out, int count, MPI_Datatype type) {
  int in = 0;
  MPI_Sendrecv(out, count, type, 0, 0, &in, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
  EXPECT(in == *out);
}

static void overwrite(int *out) {
  MPI_Request request;
  MPI_Isend(out, 1, MPI_INT, 0, 0, SELF, &request); // POSTED
  ++*out;
  MPI_Recv(&(int){0}, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void then_a_bug(void) {
  static int out;
  if (getenv("BUG"))
    overwrite(&out);
}

static pthread_barrier_t all_there;

static void *call_and_stay(void *unused) {
  int answer = -1;
  MPI_Send(&answer, 1, MPI_INT, MPI_PROC_NULL, 0, SELF);
  pthread_barrier_wait(&all_there);
  return unused;
}

static void threads(void) {
  enum { THREADS = 40 };
  pthread_t running[THREADS];
  pthread_barrier_init(&all_there, NULL, THREADS);
  for (int i = 0; i < THREADS; i++)
    pthread_create(&running[i], NULL, call_and_stay, NULL);
  for (int i = 0; i < THREADS; i++)
    pthread_join(running[i], NULL);
}

static void requests(void) {
  static int in[CROWD];
  static MPI_Request pending[CROWD];
  for (int i = 0; i < CROWD; i++)
    MPI_Irecv(&in[i], 1, MPI_INT, 0, 0, SELF, &pending[i]);
  for (int i = 0; i < CROWD; i++)
    MPI_Send(&i, 1, MPI_INT, 0, 0, SELF);
  MPI_Waitall(CROWD, pending, MPI_STATUSES_IGNORE);
  EXPECT(in[CROWD - 1] == CROWD - 1);
  then_a_bug();
}

/* One call with a block for each of very many neighbours, all of which are the rank itself. */
static void exchange_blocks(int blocks, int last) {
  static int ranks[CROWD], ones[CROWD], places[CROWD], out[2 * CROWD], in[2 * CROWD];
  MPI_Comm graph;
  MPI_Request request;
  for (int i = 0; i < blocks; i++) {
    ones[i] = 1;
    places[i] = 2 * (blocks - 1 - i);
    out[2L * i] = 7;
  }
  places[blocks - 1] = last;
  MPI_Dist_graph_create_adjacent(SELF, blocks, ranks, ones, blocks, ranks, ones, MPI_INFO_NULL, 0, &graph);
  MPI_Ineighbor_alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, graph, &request); // BLOCKS
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(in[last] == 7);
  MPI_Comm_free(&graph);
}

static void buffers(void) {
  exchange_blocks(CROWD / 2, 0);
  then_a_bug();
}

static void late_blocks_overlap(void) { exchange_blocks(1000, 2); }

static void datatypes(void) {
  static MPI_Datatype types[CROWD];
  for (int i = 0; i < CROWD; i++) {
    MPI_Type_contiguous(1, MPI_INT, &types[i]);
    MPI_Type_commit(&types[i]);
  }
  echo(&size, 1, types[CROWD - 1]);
  for (int i = 0; i < CROWD; i++)
    MPI_Type_free(&types[i]);
  then_a_bug();
}

static void send_irregular(int blocks) {
  int *places = calloc(blocks, sizeof *places);
  char *out = calloc(blocks, 4);
  char *in = calloc(blocks, 1);
  MPI_Datatype type;
  for (int i = 0; i < blocks; i++)
    places[i] = 4 * (blocks - 1 - i);
  out[0] = 7;
  MPI_Type_create_indexed_block(blocks, 1, places, MPI_CHAR, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv(out, 1, type, 0, 0, in, blocks, MPI_CHAR, 0, 0, SELF, MPI_STATUS_IGNORE);
  EXPECT(in[blocks - 1] == 7);
  MPI_Type_free(&type);
  free(places);
  free(out);
  free(in);
  then_a_bug();
}

static void runs(void) { send_irregular((1 << 19) + 1); }

static void words(void) { send_irregular(1 << 15); }

static void nesting(void) {
  MPI_Datatype type = MPI_INT;
  for (int i = 0; i < 210; i++) {
    MPI_Datatype inner = type;
    MPI_Type_create_resized(inner, 0, sizeof(int), &type);
    if (i)
      MPI_Type_free(&inner);
  }
  MPI_Type_commit(&type);
  echo(&size, 1, type);
  then_a_bug();
}

static void sites(void) { TEN(TEN(TEN(MPI_Barrier(SELF);))) }

static void callers(void) { TEN(TEN(echo(&size, 1, MPI_INT);)) }

static void locals(void) {
  int out = 1;
  TEN(TEN(MPI_Bcast(&out, 1, MPI_INT, 0, SELF);))
  then_a_bug();
}

static void findings(void) {
  int *in = malloc(sizeof *in);
  TEN(TEN(MPI_Sendrecv(&size, 1, MPI_INT, 0, 0, in, 2, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);))
  MPI_Sendrecv((int[2]){0}, 2, MPI_INT, 0, 0, in, 2, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE); // OVERFLOWS
  free(in);
  then_a_bug();
}

static void descend(int depth, int *out) {
  if (depth)
    descend(depth - 1, out);
  else if (getenv("BUG"))
    overwrite(out);
  else
    echo(out, 1, MPI_INT);
}

static void deep_stack(void) { descend(40, &(int){1}); }

static void libraries(void) {
  for (int i = 0; i < 40; i++) {
    char path[32];
    (void)snprintf(path, sizeof path, "./%d.so", i);
    ((void (*)(int))dlsym(dlopen(path, RTLD_NOW), "send_table"))(1);
  }
  then_a_bug();
}

static void axes(void) {
  enum { AXES = 33 };
  static int ones[AXES], in[2 * AXES];
  MPI_Comm grid;
  for (int i = 0; i < AXES; i++)
    ones[i] = 1;
  MPI_Cart_create(SELF, AXES, ones, ones, 0, &grid);
  MPI_Neighbor_allgather(&size, 1, MPI_INT, in, 1, MPI_INT, grid);
  EXPECT(in[2 * AXES - 1] == size);
  MPI_Comm_free(&grid);
}

static void gather(int tag) {
  MPI_Group all;
  MPI_Comm comm;
  MPI_Comm_group(WORLD, &all);
  MPI_Comm_create_group(WORLD, all, tag, &comm);
  MPI_Barrier(comm);
  MPI_Comm_free(&comm);
  MPI_Group_free(&all);
}

static void large_group(void) { gather(0); }

static void *gather_aside(void *unused) {
  pthread_barrier_wait(&all_there);
  gather(1);
  return unused;
}

/* MPICH spins while it waits, so a thread that has used this much time is inside its call. */
static void await_spinning(pthread_t thread) {
  clockid_t clock;
  struct timespec used = {0};
  pthread_getcpuclockid(thread, &clock);
  while (!used.tv_sec && used.tv_nsec < 20000000 && clock_gettime(clock, &used) == 0)
    sched_yield();
}

/* One thread of rank 0 stays in its call while the other makes many, with a tag of its class. */
static void like_tags_in_threads(void) {
  pthread_t aside;
  pthread_barrier_init(&all_there, NULL, 2);
  pthread_create(&aside, NULL, gather_aside, NULL);
  if (rank == 0) {
    pthread_barrier_wait(&all_there);
    await_spinning(aside);
  }
  for (int i = 0; i < 200; i++)
    gather(1022);
  if (rank == 1)
    pthread_barrier_wait(&all_there);
  pthread_join(aside, NULL);
}

static int handled;

#define HANDLERS(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14)
#define DEFINE(n)                                                                                                                          \
  static void handle##n(MPI_Comm *comm, int *code, ...) { handled = (n) + 1; }
#define CREATE(n) MPI_Comm_create_errhandler(handle##n, &handler);

HANDLERS(DEFINE)

static void handlers(void) {
  MPI_Errhandler handler;
  HANDLERS(CREATE)
  MPI_Comm_set_errhandler(SELF, handler);
  MPI_Comm_call_errhandler(SELF, MPI_ERR_OTHER);
  EXPECT(handled == 15);
}

static void red_zones(void) {
  volatile char *block;
  TEN(TEN(block = malloc(size); block[size] = 0; free((void *)block);))
}

static void allocate_below(int depth) {
  if (depth) {
    allocate_below(depth - 1);
    allocate_below(depth - 1);
  }
  free(malloc(size));
}

static void red_zone_stacks(void) {
  allocate_below(16);
  volatile char *block = malloc(size); // ALLOCATED
  block[size] = 0;
  free((void *)block);
}

static void long_name(void) {
  char name[MPI_MAX_OBJECT_NAME] = {0};
  char kept[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Comm comm = MPI_COMM_NULL; /* Open MPI 5 overruns the name of a predefined one */
  MPI_Comm_dup(SELF, &comm);
  MPI_Comm_set_name(comm, memset(name, 'n', sizeof name - 1));
  MPI_Comm_get_name(comm, kept, &length);
  EXPECT(strcmp(name, kept) == 0);
  then_a_bug();
}

/* Each receive overlaps one of many, in no order. */
static void untraced(void) {
  enum { COLUMNS = 20000 };
  static char matrix[2 * COLUMNS];
  static MPI_Request pending[COLUMNS];
  MPI_Datatype column;
  MPI_Type_vector(2, 1, COLUMNS, MPI_CHAR, &column);
  MPI_Type_commit(&column);
  for (int i = 0; i < COLUMNS; i++)
    MPI_Irecv(&matrix[i], 1, column, 0, 0, WORLD, &pending[i]);
  for (int i = 0; i < CROWD; i++)
    MPI_Sendrecv("", 0, MPI_CHAR, 0, 0, &matrix[i * 7919 % COLUMNS], 1, MPI_CHAR, 0, 0, SELF, MPI_STATUS_IGNORE);
  MPI_Sendrecv("", 0, MPI_CHAR, 0, 0, &matrix[1234], 1, MPI_CHAR, 0, 0, SELF, MPI_STATUS_IGNORE); // NEW OVERLAP
  for (int i = 0; i < COLUMNS; i++)
    MPI_Send("", 0, MPI_CHAR, 0, 0, WORLD);
  MPI_Waitall(COLUMNS, pending, MPI_STATUSES_IGNORE);
}

static void send_blocks(int blocks, const MPI_Aint *places) {
  MPI_Datatype type;
  MPI_Request request;
  char *in = calloc(blocks, 1);
  MPI_Type_create_hindexed_block(blocks, 1, places, MPI_CHAR, &type);
  MPI_Type_commit(&type);
  MPI_Isend(MPI_BOTTOM, 1, type, 0, 0, SELF, &request);
  MPI_Recv(in, blocks, MPI_CHAR, 0, 0, SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(in[blocks - 1] == 7);
  free(in);
}

/* One byte on every other page. */
static void send_pages(int blocks, int protection_between) {
  long page = sysconf(_SC_PAGESIZE);
  char *pages = mmap(NULL, 2 * page * blocks, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Aint *places = calloc(blocks, sizeof *places);
  for (int i = 0; i < blocks; i++) {
    MPI_Get_address(memset(&pages[2 * page * i], 7, 1), &places[i]);
    mprotect(&pages[2 * page * i + page], page, protection_between);
  }
  send_blocks(blocks, places);
  free(places);
}

static void watched_ranges(void) { send_pages(8100, PROT_READ | PROT_WRITE); }

static void watched_objects(void) { send_pages(65, PROT_NONE); }

SCENARIO_MAIN(SCENARIO(threads), SCENARIO(requests), SCENARIO(buffers), SCENARIO(late_blocks_overlap), SCENARIO(datatypes), SCENARIO(runs),
              SCENARIO(words), SCENARIO(nesting), SCENARIO(sites), SCENARIO(callers), SCENARIO(locals), SCENARIO(red_zone_stacks),
              SCENARIO(findings), SCENARIO(deep_stack), SCENARIO(libraries), SCENARIO(axes), SCENARIO(large_group),
              SCENARIO(like_tags_in_threads), SCENARIO(handlers), SCENARIO(red_zones), SCENARIO(long_name), SCENARIO(untraced),
              SCENARIO(watched_ranges), SCENARIO(watched_objects))
