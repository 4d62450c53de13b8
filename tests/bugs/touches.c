/* Each scenario touches a buffer in flight. Its comment gives the access and the byte. */
#include "gate.h"
#include "scenarios.h"
#include <fcntl.h>
#include <pthread.h>

enum { LARGE = 1 << 20 };

static char sink[LARGE];

static void drain(int count, MPI_Request *requests) {
  for (int i = 0; i < count; i++)
    MPI_Recv(sink, LARGE, MPI_BYTE, other, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void abandon(MPI_Request *request) {
  MPI_Cancel(request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void last_of_a_thousand(void) {
  static MPI_Request requests[1000];
  char *buffers[1000];
  for (int i = 0; i < 1000; i++) {
    buffers[i] = calloc(1, 100);
    *(volatile char *)malloc(9000) = 0; /* so that each has pages of its own */
    MPI_Isend(buffers[i], 100, MPI_BYTE, other, 0, WORLD, &requests[i]);
  }
  buffers[999][99] = 1; // last_of_a_thousand write 99
  drain(1000, requests);
}

/* No row fills a page by itself. */
static void one_of_many_rows(void) {
  static MPI_Request requests[100];
  char(*rows)[1000] = calloc(100, sizeof *rows);
  for (int i = 0; i < 100; i++)
    MPI_Isend(rows[i * 7 % 100], 1000, MPI_BYTE, other, 0, WORLD, &requests[i]);
  rows[50][999] = 1; // one_of_many_rows write 999
  drain(100, requests);
}

/* Its first load might have begun on the page before. */
static __attribute__((optimize("O3"))) void page_read_in_vectors(void) {
  double *page = aligned_alloc(4096, 4096), *twice = (double *)sink;
  MPI_Request request;
  MPI_Irecv(page, 512, MPI_DOUBLE, other, 0, WORLD, &request);
  for (int i = 0; i < 512; i++)
    twice[i] = 2 * page[i]; // page_read_in_vectors read 16
  abandon(&request);
}

static __attribute__((optimize("O3"))) void residual_in_vectors(void) {
  static double __attribute__((aligned(64))) halo[64];
  double *errors = (double *)sink;
  MPI_Request request;
  MPI_Irecv(halo + 8, 56, MPI_DOUBLE, other, 0, WORLD, &request);
  for (int i = 0; i < 64; i++)
    errors[i] = __builtin_fabs(halo[i]); // residual_in_vectors read 0
  abandon(&request);
}

static void middle_of_a_gibibyte(void) {
  char *huge = malloc(1 << 30);
  MPI_Request request;
  MPI_Irecv(huge, 1 << 30, MPI_BYTE, other, 0, WORLD, &request);
  huge[1 << 29] = 1; // middle_of_a_gibibyte write 536870912
  abandon(&request);
}

static void middle_of_a_large_send(void) {
  char *block = calloc(1, LARGE);
  MPI_Request request;
  MPI_Isend(block, LARGE, MPI_BYTE, other, 0, WORLD, &request);
  block[500000] += block[499999] + 1; // middle_of_a_large_send write 500000
  drain(1, &request);
}

static void stack_variable(void) {
  volatile int values[3] = {0};
  MPI_Request request;
  MPI_Irecv((void *)&values[1], 1, MPI_INT, other, 0, WORLD, &request);
  values[0] = values[2] + 1;
  printf("still going\n");
  values[2] = values[1]; // stack_variable read 0
  abandon(&request);
}

static void static_column(void) {
  static volatile int grid[40][50];
  MPI_Datatype column;
  MPI_Request request;
  MPI_Type_vector(40, 1, 50, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Isend((void *)&grid[0][49], 1, column, other, 0, WORLD, &request);
  for (int i = 0; i < 40; i++)
    grid[i][48] = grid[i][49] + 1;
  grid[30][49] = 0; // static_column write 6000
  drain(1, &request);
}

static void wide_store(void) {
  char *block = calloc(1, 64);
  MPI_Request request;
  MPI_Isend(block + 4, 4, MPI_BYTE, other, 0, WORLD, &request);
  *(volatile long *)block = -1; // wide_store write 0
  drain(1, &request);
}

static void copied_by_libc(void) {
  char *block = calloc(1, 200);
  volatile size_t bytes = 200;
  MPI_Request request;
  MPI_Irecv(block, 200, MPI_BYTE, other, 0, WORLD, &request);
  memcpy(sink, block, bytes); // copied_by_libc read 0
  abandon(&request);
}

static void filled_by_the_kernel(void) {
  char *block = calloc(1, 200);
  MPI_Request request;
  int fd = open("/dev/zero", O_RDONLY);
  MPI_Isend(block, 200, MPI_BYTE, other, 0, WORLD, &request);
  EXPECT(read(fd, block + 8, 8) == 8); // filled_by_the_kernel write 8
  drain(1, &request);
}

static void by_an_openmp_worker(void) {
  int *values = aligned_alloc(4096, 2 * 4096); /* a page for each thread */
  MPI_Request request;
  MPI_Isend(values + 1030, 4, MPI_BYTE, other, 0, WORLD, &request);
#pragma omp parallel for num_threads(2) schedule(static)
  for (int i = 1000; i < 1048; i++)
    values[i] = i; // by_an_openmp_worker write 0
  drain(1, &request);
}

static void restarted_request(void) {
  static int value;
  MPI_Request request;
  MPI_Send_init(&value, sizeof value, MPI_BYTE, other, 0, WORLD, &request);
  for (int step = 0; step < 3; step++) {
    value = step;
    MPI_Start(&request);
    if (step == 2)
      value = 9; // restarted_request write 0
    drain(1, &request);
  }
  MPI_Request_free(&request);
}

/* These two are for --watch-site and for gdb. */
static void two_sites(void) {
  static volatile char small[2][8];
  volatile char *large = calloc(1, LARGE);
  MPI_Request requests[3];
  say_ready();
  pass_gate("go");
  for (int step = 0; step < 20; step++) {
    MPI_Isend((void *)small[0], 8, MPI_BYTE, other, 0, WORLD, &requests[0]);  // POST_FIRST
    MPI_Isend((void *)small[1], 8, MPI_BYTE, other, 0, WORLD, &requests[1]);  // POST_SECOND
    MPI_Isend((void *)large, LARGE, MPI_BYTE, other, 0, WORLD, &requests[2]); // POST_LARGE
    if (step == 17 && rank == 1) {
      small[0][1] = 1;      // WRITE_FIRST
      small[1][2] = 1;      // WRITE_SECOND
      large[LARGE / 2] = 1; // WRITE_LARGE
    }
    drain(3, requests);
  }
}

static void already_pending(void) {
  volatile char *large = calloc(1, LARGE);
  MPI_Request request;
  MPI_Isend((void *)large, LARGE, MPI_BYTE, other, 0, WORLD, &request);
  say_ready();
  pass_gate("go");
  MPI_Barrier(WORLD);
  if (rank == 1 && getenv("CRASH"))
    *(volatile char *)8 = 1; // CRASH
  if (rank == 1)
    large[LARGE / 2] = 1; // WRITE_PENDING
  drain(1, &request);
}

SCENARIO_MAIN(SCENARIO(residual_in_vectors), SCENARIO(page_read_in_vectors), SCENARIO(one_of_many_rows), SCENARIO(last_of_a_thousand),
              SCENARIO(middle_of_a_gibibyte), SCENARIO(middle_of_a_large_send), SCENARIO(stack_variable), SCENARIO(static_column),
              SCENARIO(wide_store), SCENARIO(copied_by_libc), SCENARIO(filled_by_the_kernel), SCENARIO(by_an_openmp_worker),
              SCENARIO(restarted_request), SCENARIO(two_sites), SCENARIO(already_pending))
