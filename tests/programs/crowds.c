/* Correct programs that do one thing very many times: crowds SCENARIO COUNT. With a third argument,
 * one buffer overlaps another. Each rank talks to itself. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenarios.h"

#define SELF MPI_COMM_SELF

enum { ROWS = 16, SIDE = 4, BATCH = 64, THREADS = 8 };

static int count, faulty;
static MPI_Request *requests;
static int posted;

static int random_below(int limit) {
  static unsigned long state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int)((state >> 33) % (unsigned)limit);
}

static int *shuffled(int n) {
  int *order = calloc(n, sizeof *order);
  for (int i = 0; i < n; i++) {
    int place = random_below(i + 1);
    order[i] = order[place];
    order[place] = i;
  }
  return order;
}

static void receive(void *buffer, int n, MPI_Datatype type) {
  MPI_Irecv(buffer, n, type, 0, 0, SELF, &requests[posted++]); // RECEIVE
}

static void send(const void *buffer, int n, MPI_Datatype type) {
  MPI_Isend(buffer, n, type, 0, 0, SELF, &requests[posted++]); // SEND
}

static void trespass(void *buffer, MPI_Datatype type) {
  char byte = 0;
  if (faulty) {
    MPI_Request request;
    MPI_Irecv(buffer, 1, type, 0, 1, WORLD, &request); // TRESPASS
    MPI_Send(&byte, 0, type, 0, 1, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void wait_for_all(void) { MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE); }

static void wait_in_any_order(void) {
  int *order = shuffled(posted);
  for (int i = 0; i < posted; i++)
    MPI_Wait(&requests[order[i]], MPI_STATUS_IGNORE);
  free(order);
}

/* In batches, or MPI itself would be quadratic. */
static void poll_in_batches(void) {
  int places[BATCH];
  for (int first = 0; first < posted; first += BATCH) {
    int n = posted - first < BATCH ? posted - first : BATCH;
    for (int done = 0; done != MPI_UNDEFINED;)
      if (first / BATCH % 2)
        MPI_Testsome(n, &requests[first], &done, places, MPI_STATUSES_IGNORE);
      else
        MPI_Waitany(n, &requests[first], &done, MPI_STATUS_IGNORE);
  }
}

/* Even places receive what odd ones send. */
static void interleave(MPI_Datatype type, size_t elements, void (*complete)(void)) {
  double *data = calloc(elements, sizeof *data);
  int *order = shuffled(count / 2);
  MPI_Type_commit(&type);
  for (int i = 0; i < count / 2; i++) {
    receive(&data[2L * order[i]], 1, type);
    send(&data[2L * order[i] + 1], 1, type);
  }
  trespass(&data[2L * order[1]], MPI_DOUBLE);
  complete();
  MPI_Type_free(&type);
  free(order);
  free(data);
}

static void columns(void) {
  MPI_Datatype column;
  MPI_Type_vector(ROWS, 1, count, MPI_DOUBLE, &column);
  interleave(column, (size_t)ROWS * count, wait_for_all);
}

static void faces(void) {
  MPI_Datatype face;
  MPI_Type_create_subarray(3, (int[]){SIDE + 1, SIDE + 1, count}, (int[]){SIDE, SIDE, 1}, (int[]){0, 0, 0}, MPI_ORDER_C, MPI_DOUBLE, &face);
  interleave(face, (size_t)(SIDE + 1) * (SIDE + 1) * count, wait_in_any_order);
}

static void indexed(void) {
  MPI_Datatype some_rows;
  MPI_Type_create_indexed_block(6, 1, (int[]){7 * count, 0, 3 * count, 15 * count, 4 * count, 9 * count}, MPI_DOUBLE, &some_rows);
  interleave(some_rows, (size_t)ROWS * count, poll_in_batches);
}

/* Two datatypes that share out one array, each in no order. Blocks are freed meanwhile. */
static void ghost_cells(void) {
  double *cells = calloc(2L * count, sizeof *cells);
  int *order = shuffled(2 * count);
  MPI_Datatype types[2];
  for (int i = 0; i < 2; i++) {
    MPI_Type_create_indexed_block(count, 1, &order[(long)i * count], MPI_DOUBLE, &types[i]);
    MPI_Type_commit(&types[i]);
  }
  receive(cells, 1, types[0]);
  send(cells, 1, types[1]);
  trespass(&cells[order[count / 2]], MPI_DOUBLE);
  wait_for_all();
  free(order);
  free(cells);
}

/* Sends may overlap each other. */
static void sliding_windows(void) {
  double *data = calloc(3L * count + ROWS, sizeof *data);
  MPI_Datatype ends;
  MPI_Type_vector(2, ROWS, 2 * count, MPI_DOUBLE, &ends);
  MPI_Type_commit(&ends);
  for (int i = 0; i < count / 2; i++) {
    receive(&data[count + i], 1, MPI_DOUBLE);
    send(&data[i], 1, MPI_DOUBLE);
    MPI_Isend(&data[i], 1, ends, 0, 0, WORLD, &requests[posted++]);
    MPI_Recv((double[2 *ROWS]){0}, 2 * ROWS, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
  trespass(&data[count], MPI_DOUBLE);
  wait_in_any_order();
  free(data);
}

/* Each buffer has two parts, far apart on the heap, with blocks between them that come and go. */
static void small_blocks(void) {
  double **blocks = calloc(3L * count, sizeof *blocks);
  for (int i = 0; i < 3 * count; i++)
    blocks[i] = calloc(1, sizeof(double));
  for (int i = 0; i < count; i++) {
    MPI_Datatype both;
    MPI_Aint places[2];
    MPI_Get_address(blocks[i], &places[0]);
    MPI_Get_address(blocks[2 * count + i], &places[1]);
    MPI_Type_create_hindexed_block(2, 1, places, MPI_DOUBLE, &both);
    MPI_Type_commit(&both);
    if (i % 2)
      send(MPI_BOTTOM, 1, both);
    else
      receive(MPI_BOTTOM, 1, both);
    MPI_Type_free(&both);
    free(blocks[count + i]);
    blocks[count + i] = malloc(sizeof(double));
  }
  trespass(blocks[2 * count + 2], MPI_DOUBLE);
  wait_for_all();
  for (int i = 0; i < 3 * count; i++)
    free(blocks[i]);
  free((void *)blocks);
}

/* After the crowd has gone, a wide buffer must not have to search the room that it took. */
static void pending(void) {
  double *data = calloc(count, sizeof *data);
  MPI_Datatype wide;
  MPI_Type_vector(2, 1, count - 4, MPI_DOUBLE, &wide);
  MPI_Type_commit(&wide);
  for (int i = 0; i < count; i += 2)
    receive(&data[i], 1, MPI_DOUBLE);
  trespass(&data[count / 2], MPI_DOUBLE);
  for (int i = 1; i < count; i += 2)
    send(&data[i], 1, MPI_DOUBLE);
  wait_for_all();
  posted = 0;
  receive(&data[0], 1, MPI_DOUBLE);
  receive(&data[count - 1], 1, MPI_DOUBLE);
  for (int i = 0; i < count / ROWS; i++)
    MPI_Sendrecv(&data[1], 1, wide, 0, 0, &data[2], 1, wide, 0, 0, WORLD, MPI_STATUS_IGNORE);
  send(&data[1], 1, MPI_DOUBLE);
  send(&data[1], 1, MPI_DOUBLE);
  wait_for_all();
  free(data);
}

/* Each buffer fills a page, which level `watch` protects. */
static void pages(void) {
  long page = sysconf(_SC_PAGESIZE);
  int n = count / ROWS / 2 * 2;
  char *data = aligned_alloc(page, n * page);
  memset(data, 0, n * page);
  for (int i = 0; i < n; i += 2) {
    receive(&data[i * page], (int)page, MPI_CHAR);
    send(&data[(i + 1) * page], (int)page, MPI_CHAR);
  }
  trespass(data, MPI_CHAR);
  wait_in_any_order();
  free(data);
}

static void exchange(void) {
  int out = 1, in = 0;
  MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
}

static void walk(int leaves) {
  if (leaves == 1) {
    exchange();
    return;
  }
  walk(leaves / 2);
  walk(leaves - leaves / 2);
  __asm__ volatile(""); /* no tail call */
}

static void tree(void) { walk(count); }

static void descend(int depth) {
  exchange();
  if (depth)
    descend(depth - 1);
  __asm__ volatile("");
}

static void deep_recursion(void) {
  for (int round = 0; round < ROWS; round++)
    descend(count / ROWS);
}

static void *ask_rank(void *result) {
  MPI_Send(result, 1, MPI_INT, MPI_PROC_NULL, 0, SELF);
  return NULL;
}

static void threads(void) {
  pthread_t running[THREADS];
  for (int round = 0; round < count / ROWS / THREADS; round++) {
    for (int i = 0; i < THREADS; i++)
      pthread_create(&running[i], NULL, ask_rank, &rank);
    for (int i = 0; i < THREADS; i++)
      pthread_join(running[i], NULL);
  }
}

static void libraries(void) {
  for (int round = 0; round < count / ROWS; round++) {
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    EXPECT(library != NULL);
    exchange();
    dlclose(library);
  }
}

static void guard_pages(void) {
  long page = sysconf(_SC_PAGESIZE);
  char *data = aligned_alloc(page, 4L * BATCH * page);
  for (int i = 0; i < count / 2; i++) {
    char *guard = &data[2L * (i % BATCH) * page];
    mprotect(guard, page, i / BATCH % 2 ? PROT_READ | PROT_WRITE : PROT_NONE);
    posted = 0;
    receive(guard + page, 1, MPI_DOUBLE);
    send(guard + page + sizeof(double), 1, MPI_DOUBLE);
    wait_for_all();
  }
  mprotect(data, 4L * BATCH * page, PROT_READ | PROT_WRITE);
  free(data);
}

int main(int argc, char **argv) {
  static const struct scenario scenarios[] = {
      SCENARIO(columns),      SCENARIO(faces),     SCENARIO(indexed),    SCENARIO(ghost_cells), SCENARIO(sliding_windows),
      SCENARIO(small_blocks), SCENARIO(pending),   SCENARIO(pages),      SCENARIO(tree),        SCENARIO(deep_recursion),
      SCENARIO(threads),      SCENARIO(libraries), SCENARIO(guard_pages)};
  count = (int)strtol(argv[2], NULL, 10);
  faulty = argc > 3;
  requests = calloc(2L * count, sizeof(MPI_Request));
  return run_scenario(argc, argv, scenarios, sizeof scenarios / sizeof *scenarios);
}
