/* Correct uses of buffers that look wrong to a careless checker. */
#include "scenarios.h"
#include <malloc.h>
#include <sys/mman.h>
#include <ucontext.h>

static int first_variable = 1;
static double second_variable = 2;

static void exchange(void *out, void *in, int count, MPI_Datatype type) {
  MPI_Request requests[2];
  MPI_Irecv(in, count, type, other, 0, WORLD, &requests[0]);
  MPI_Isend(out, count, type, other, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void type_across_objects(void) {
  int *blocks[2] = {calloc(3, sizeof(int)), calloc(3, sizeof(int))};
  void *parts[4] = {blocks[0], blocks[1], &first_variable, &second_variable};
  int lengths[4] = {3, 3, 1, 1};
  MPI_Datatype kinds[4] = {MPI_INT, MPI_INT, MPI_INT, MPI_DOUBLE};
  for (int from = 0; from < 4; from += 2) {
    MPI_Aint places[2] = {0, (char *)parts[from + 1] - (char *)parts[from]};
    MPI_Datatype type;
    MPI_Type_create_struct(2, &lengths[from], places, &kinds[from], &type);
    MPI_Type_commit(&type);
    MPI_Bcast(parts[from], 1, type, 0, WORLD);
    MPI_Type_free(&type);
  }
  free(blocks[0]);
  free(blocks[1]);
}

static void last_column_of_a_block(void) {
  int *grid = calloc(16, sizeof *grid);
  MPI_Datatype column;
  MPI_Datatype padded;
  MPI_Type_vector(4, 1, 4, MPI_INT, &column);
  MPI_Type_create_resized(column, 0, 1000, &padded); /* its extent leaves the block, its bytes do not */
  MPI_Type_commit(&padded);
  exchange(grid + 2, grid + 3, 1, padded);
  free(grid);
}

static void usable_slack(void) {
  char *out = calloc(5, 1);
  char in[64];
  int usable = (int)malloc_usable_size(out);
  memset(out, 0, usable);
  exchange(out, in, usable < 64 ? usable : 64, MPI_CHAR);
  free(out);
}

static void grown_block(void) {
  int *block = calloc(2, sizeof *block);
  for (int count = 2; count < 1 << 22; count *= 7) {
    int *larger = realloc(block, 2 * sizeof *block * count);
    EXPECT(larger != NULL);
    block = memset(larger, 0, 2 * sizeof *block * count);
    exchange(block, block + count, count, MPI_INT);
  }
  free(block);
}

static void exempt_arguments(void) {
  int *tiny = calloc(1, sizeof *tiny);
  int all[2] = {0};
  int counts[2] = {1, 0};
  int places[2] = {0, 1 << 20};
  int side = 2;
  int periodic = 0;
  MPI_Comm line;
  MPI_Sendrecv(tiny, 1000, MPI_INT, MPI_PROC_NULL, 0, tiny, 1000, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Gather(&rank, 1, MPI_INT, rank ? tiny : all, 1, MPI_INT, 0, WORLD);
  MPI_Scatter(rank ? tiny : all, 1, MPI_INT, rank ? all : MPI_IN_PLACE, rank ? 1 : 1000, MPI_INT, 0, WORLD);
  MPI_Gatherv(all, counts[rank], MPI_INT, tiny, counts, places, MPI_INT, 0, WORLD);
  MPI_Reduce(all, rank ? all : tiny, 1, MPI_INT, MPI_SUM, 0, WORLD);
  MPI_Cart_create(WORLD, 1, &side, &periodic, 0, &line);
  MPI_Neighbor_allgather(all, 1, MPI_INT, rank ? tiny : tiny - 1, 1, MPI_INT, line); /* one side has no neighbour */
  MPI_Comm_free(&line);
  free(tiny);
}

static __attribute__((noinline)) void post(int *value, MPI_Request *request) { MPI_Isend(value, 1, MPI_INT, other, 0, WORLD, request); }

static __attribute__((noinline)) void finish(int levels, MPI_Request *request) {
  int got = 0;
  if (levels)
    finish(levels - 1, request);
  else
    MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void callers_variable(void) {
  for (int levels = 0; levels < 80; levels += 7) {
    int values[levels + 1];
    MPI_Request request;
    values[levels] = levels;
    post(&values[levels], &request);
    finish(levels, &request);
  }
}

static ucontext_t scheduler, task;
static MPI_Request tasks_requests[2];

static void run_task(void) {
  int value = 1;
  post(&value, &tasks_requests[0]);
  finish(0, &tasks_requests[1]);
  swapcontext(&task, &scheduler);
}

/* Each side waits for a buffer on the other's stack. */
static void coroutines(void) {
  char stack[1 << 18];
  int value = 2;
  post(&value, &tasks_requests[1]);
  getcontext(&task);
  task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  task.uc_link = &scheduler;
  makecontext(&task, run_task, 0);
  swapcontext(&scheduler, &task);
  finish(0, &tasks_requests[0]);
  swapcontext(&scheduler, &task);
}

/* The compiler may put `later` where the temporary was. */
static void borrowed_place(void) {
  char later[40];
  { MPI_Bcast((double[100]){0}, 100, MPI_DOUBLE, 0, WORLD); }
  MPI_Bcast(memset(later, 0, sizeof later), sizeof later, MPI_CHAR, 0, WORLD);
}

static __attribute__((noinline)) void number(double *values, int count) {
  for (int i = 0; i < count; i++)
    values[i] = i;
}

static double total;

/* Optimised, the two arrays have one place, and the two calls are one. */
static __attribute__((noinline)) void reduce(int in_full) {
  if (in_full) {
    double large[100];
    number(large, 100);
    MPI_Allreduce(MPI_IN_PLACE, large, 100, MPI_DOUBLE, MPI_SUM, WORLD);
    total += large[0];
  } else {
    double small[2];
    number(small, 2);
    MPI_Allreduce(MPI_IN_PLACE, small, 2, MPI_DOUBLE, MPI_SUM, WORLD);
    total += small[0];
  }
}

static __attribute__((noinline)) void share(int unnamed, int count) {
  if (unnamed) {
    MPI_Bcast((int[16]){unnamed, 1, 2}, count, MPI_INT, 0, WORLD);
  } else {
    int named[8] = {1};
    MPI_Bcast(named, count, MPI_INT, 0, WORLD);
  }
}

static void merged_calls(void) {
  for (int round = 0; round < size; round++) {
    reduce(round);
    share(round, 8 + 8 * round);
  }
  EXPECT(total == 0);
}

/* As a GPU's memory is to the CPU. */
static void unreadable_memory(void) {
  void *mapped = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void *allocated = aligned_alloc(1 << 16, 1 << 20);
  MPI_Request requests[2];
  mprotect(allocated, 1 << 20, PROT_NONE);
  MPI_Irecv(mapped, 1 << 20, MPI_BYTE, other, 0, WORLD, &requests[0]);
  MPI_Irecv(allocated, 1 << 20, MPI_BYTE, other, 0, WORLD, &requests[1]);
  for (int i = 0; i < 2; i++)
    MPI_Cancel(&requests[i]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  /* MPI reads nothing for a broadcast to nobody. */
  MPI_Ibcast(mapped, 1 << 20, MPI_BYTE, 0, MPI_COMM_SELF, &requests[0]);
  MPI_Ibcast(allocated, 1 << 20, MPI_BYTE, 0, MPI_COMM_SELF, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  mprotect(allocated, 1 << 20, PROT_READ | PROT_WRITE);
  free(allocated);
}

SCENARIO_MAIN(SCENARIO(merged_calls), SCENARIO(type_across_objects), SCENARIO(last_column_of_a_block), SCENARIO(usable_slack),
              SCENARIO(grown_block), SCENARIO(exempt_arguments), SCENARIO(callers_variable), SCENARIO(coroutines), SCENARIO(borrowed_place),
              SCENARIO(unreadable_memory))
