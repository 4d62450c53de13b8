/* Times one workload on two ranks: workloads NAME ROUNDS [SIZE]. Rank 0 prints its figures. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { WINDOW = 64, SIDE = 256, MOST_THREADS = 4, LIVE_BLOCKS = 64 };

static int rank, peer;
static double began;

static void start_clock(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  began = MPI_Wtime();
}

static void print_clock(const char *name, long rounds) {
  if (rank == 0)
    printf("%s %g\n", name, (MPI_Wtime() - began) / (double)rounds);
}

static void transfer_blocking(char *buffer, int bytes, int sends) {
  if (sends)
    MPI_Send(buffer, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(buffer, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Only the buffers of nonblocking calls are summed and watched. */
static void transfer_posting(char *buffer, int bytes, int sends) {
  MPI_Request request;
  if (sends)
    MPI_Isend(buffer, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &request);
  else
    MPI_Irecv(buffer, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void ping_pong(long rounds, int bytes, void (*transfer)(char *, int, int)) {
  char *out = memset(malloc(bytes), 1, bytes);
  char *in = memset(malloc(bytes), 2, bytes);
  start_clock();
  for (long round = 0; round < rounds; round++) {
    transfer(rank ? in : out, bytes, !rank);
    transfer(rank ? out : in, bytes, rank);
  }
  print_clock("seconds", rounds);
  free(out);
  free(in);
}

static void window(long rounds) {
  double *slots = calloc(WINDOW, sizeof *slots);
  MPI_Request requests[WINDOW];
  start_clock();
  for (long round = 0; round < rounds; round++) {
    for (int i = 0; i < WINDOW; i++)
      if (rank == 0)
        MPI_Isend(&slots[i], 1, MPI_DOUBLE, peer, i, MPI_COMM_WORLD, &requests[i]);
      else
        MPI_Irecv(&slots[i], 1, MPI_DOUBLE, peer, i, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
      MPI_Recv(NULL, 0, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
      MPI_Send(NULL, 0, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
  }
  print_clock("seconds", rounds);
  free(slots);
}

typedef double row[SIDE];

static void relax(row *to, row *from, int first, int last) {
  for (int y = first; y <= last; y++)
    for (int x = 1; x < SIDE - 1; x++)
      to[y][x] = (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
}

/* The interior is computed while the halos, which share its pages, are in flight. */
static void stencil(long rounds) {
  row *grids[2] = {malloc((SIDE + 2) * sizeof(row)), malloc((SIDE + 2) * sizeof(row))};
  for (int i = 0; i < 2 * (SIDE + 2) * SIDE; i++)
    grids[i % 2][i / 2 / SIDE][i / 2 % SIDE] = 1 + i % 7;
  start_clock();
  for (long round = 0; round < rounds; round++) {
    row *from = grids[round % 2];
    row *to = grids[1 - round % 2];
    MPI_Request requests[4];
    MPI_Irecv(from[0], SIDE, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(from[SIDE + 1], SIDE, MPI_DOUBLE, peer, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(from[SIDE], SIDE, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(from[1], SIDE, MPI_DOUBLE, peer, 1, MPI_COMM_WORLD, &requests[3]);
    relax(to, from, 2, SIDE - 1);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    relax(to, from, 1, 1);
    relax(to, from, SIDE, SIDE);
  }
  print_clock("seconds", rounds);
  free(grids[0]);
  free(grids[1]);
}

/* A guarded division, of which the compiler computes both sides. Each turn raises an exception. */
static void harmless(long rounds) {
  volatile double mass = 0;
  double total = 0;
  start_clock();
  for (long round = 0; round < rounds; round++) {
    volatile double density = mass / mass;
    total += mass > 0 ? density : 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  print_clock("seconds", rounds);
}

static void *allocate(void *rounds) {
  char *volatile blocks[LIVE_BLOCKS] = {0};
  for (long round = 0; round < *(long *)rounds; round++) {
    free(blocks[round % LIVE_BLOCKS]);
    char *block = malloc(16 + round * 37 % 497);
    block[0] = 1;
    blocks[round % LIVE_BLOCKS] = block;
  }
  for (int i = 0; i < LIVE_BLOCKS; i++)
    free(blocks[i]);
  return NULL;
}

/* With a receive in flight, so that each free() has something to be checked against. */
static void heap(long rounds, int threads) {
  pthread_t others[MOST_THREADS];
  int *message = malloc(sizeof *message);
  MPI_Request request;
  MPI_Irecv(message, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
  start_clock();
  for (int i = 1; i < threads; i++)
    pthread_create(&others[i], NULL, allocate, &rounds);
  allocate(&rounds);
  for (int i = 1; i < threads; i++)
    pthread_join(others[i], NULL);
  print_clock("seconds", rounds);
  MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  free(message);
}

static void to_self(int *pair, int tag, MPI_Comm comm) {
  MPI_Request requests[2];
  MPI_Irecv(&pair[0], 1, MPI_INT, 0, tag, comm, &requests[0]);
  MPI_Isend(&pair[1], 1, MPI_INT, 0, tag, comm, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* The crowd waits on another communicator, or MPI's own matching would walk through it. */
static void crowd(long rounds, int pending) {
  int *slots = calloc(pending + 2, sizeof *slots);
  MPI_Request *requests = calloc(pending, sizeof(MPI_Request));
  for (int i = 0; i < pending; i++)
    MPI_Irecv(&slots[i + 2], 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[i]);
  start_clock();
  for (long round = 0; round < rounds; round++)
    to_self(slots, 0, MPI_COMM_SELF);
  print_clock("seconds", rounds);
  for (int i = 0; i < pending; i++)
    MPI_Send(&i, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE);
  free(requests);
  free(slots);
}

static void print_peak(const char *name) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%s %ld\n", name, usage.ru_maxrss);
}

/* No tag comes twice, and a communicator lasts a thousand messages. */
static void churn(long rounds) {
  int *pair = calloc(2, sizeof *pair);
  MPI_Comm comm = MPI_COMM_NULL;
  for (long round = 0; round < rounds; round++) {
    if (round % 1000 == 0)
      MPI_Comm_dup(MPI_COMM_SELF, &comm);
    to_self(pair, (int)round, comm);
    if (round % 1000 == 999)
      MPI_Comm_free(&comm);
    if (round == rounds / 100)
      print_peak("early_kib");
  }
  print_peak("late_kib");
  free(pair);
}

static void hang(long rounds) {
  int size = 0;
  int message = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (long round = 0; round <= rounds; round++)
    MPI_Barrier(MPI_COMM_WORLD);
  puts("ready");
  (void)fflush(stdout);
  if (rank < 2)
    MPI_Recv(&message, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
  int provided = 0;
  MPI_Init_thread(&argc, &argv, strcmp(name, "heap") ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  peer = !rank;
  long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  int size = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 1;
  if (!strcmp(name, "ping-pong"))
    ping_pong(rounds, size, transfer_posting);
  else if (!strcmp(name, "blocking"))
    ping_pong(rounds, size, transfer_blocking);
  else if (!strcmp(name, "window"))
    window(rounds);
  else if (!strcmp(name, "stencil"))
    stencil(rounds);
  else if (!strcmp(name, "harmless"))
    harmless(rounds);
  else if (!strcmp(name, "heap") && size <= MOST_THREADS)
    heap(rounds, size);
  else if (!strcmp(name, "crowd"))
    crowd(rounds, size);
  else if (!strcmp(name, "churn"))
    churn(rounds);
  else if (!strcmp(name, "hang"))
    hang(rounds);
  return MPI_Finalize();
}
