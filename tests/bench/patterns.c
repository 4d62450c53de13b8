/* Times one way of using MPI: patterns NAME BYTES ROUNDS. With ROUNDS of 0 it runs for a while.
 *
 * Every rank does the same, with the next one or, if it is alone, with itself. Nothing is computed,
 * so these are the worst cases. Rank 0 prints the seconds for one round.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAIRS = 32, THREADS = 4, DEPTH = 40, TAGS = 32000, POOL_BYTES = 64 << 20, POLLS = 64, STREAM = 100000 };

static const double SECONDS = 0.3;

struct side {
  MPI_Comm comm;
  char *out, *in;
  long round;
  MPI_Request requests[2 * PAIRS];
};

static int rank, size, peer, count, pairs;
static size_t bytes;
static struct side sides[THREADS];
static MPI_Datatype strided;
static MPI_Win window;

static void post_all(struct side *side, size_t start, int items, MPI_Datatype type, int tag) {
  for (int i = 0; i < pairs; i++)
    MPI_Irecv(side->in + start + i * bytes, items, type, peer, tag + i, side->comm, &side->requests[i]);
  for (int i = 0; i < pairs; i++)
    MPI_Isend(side->out + start + i * bytes, items, type, peer, tag + i, side->comm, &side->requests[pairs + i]);
}

static void wait_all(struct side *side) { MPI_Waitall(2 * pairs, side->requests, MPI_STATUSES_IGNORE); }

static void exchange(struct side *side) {
  post_all(side, 0, count, MPI_DOUBLE, 0);
  wait_all(side);
}

static void new_tags(struct side *side) {
  post_all(side, 0, count, MPI_DOUBLE, (int)(side->round * pairs % TAGS));
  wait_all(side);
}

static void new_buffers(struct side *side) {
  post_all(side, side->round * pairs * bytes % POOL_BYTES, count, MPI_DOUBLE, 0);
  wait_all(side);
}

/* The columns of a matrix, which lie within each other. */
static void columns(struct side *side) {
  for (int i = 0; i < pairs; i++)
    MPI_Irecv((double *)side->in + i, 1, strided, peer, i, side->comm, &side->requests[i]);
  for (int i = 0; i < pairs; i++)
    MPI_Isend((double *)side->out + i, 1, strided, peer, i, side->comm, &side->requests[pairs + i]);
  wait_all(side);
}

static __attribute__((noinline)) int descend(struct side *side, int depth) {
  volatile int kept = depth; /* or the compiler makes a loop of it */
  if (depth)
    descend(side, depth - 1);
  else
    exchange(side);
  return kept;
}

static void deep(struct side *side) { descend(side, DEPTH); }

static void wait_any(struct side *side) {
  post_all(side, 0, count, MPI_DOUBLE, 0);
  for (int left = 2 * pairs, position = 0; left; left--)
    MPI_Waitany(2 * pairs, side->requests, &position, MPI_STATUS_IGNORE);
}

static void persistent(struct side *side) {
  for (int i = 0; !side->round && i < pairs; i++) {
    MPI_Recv_init(side->in + i * bytes, count, MPI_DOUBLE, peer, i, side->comm, &side->requests[i]);
    MPI_Send_init(side->out + i * bytes, count, MPI_DOUBLE, peer, i, side->comm, &side->requests[pairs + i]);
  }
  MPI_Startall(2 * pairs, side->requests);
  wait_all(side);
}

static void send_receive(struct side *side) {
  MPI_Sendrecv(side->out, count, MPI_DOUBLE, peer, 0, side->in, count, MPI_DOUBLE, peer, 0, side->comm, MPI_STATUS_IGNORE);
}

static void barrier(struct side *side) { MPI_Barrier(side->comm); }

static void broadcast(struct side *side) { MPI_Bcast(side->out, count, MPI_DOUBLE, 0, side->comm); }

static void reduce(struct side *side) { MPI_Allreduce(side->out, side->in, count, MPI_DOUBLE, MPI_SUM, side->comm); }

static void transpose(struct side *side) {
  const int counts[] = {count, count};
  const int starts[] = {0, count};
  MPI_Alltoallv(side->out, counts, starts, MPI_DOUBLE, side->in, counts, starts, MPI_DOUBLE, side->comm);
}

static void reduce_later(struct side *side) {
  MPI_Iallreduce(side->out, side->in, count, MPI_DOUBLE, MPI_SUM, side->comm, side->requests);
  MPI_Wait(side->requests, MPI_STATUS_IGNORE);
}

static void put_fence(struct side *side) {
  if (!side->round)
    MPI_Win_fence(0, window);
  for (int i = 0; i < pairs; i++)
    MPI_Put(side->out + i * bytes, count, MPI_DOUBLE, peer, i * (MPI_Aint)bytes, count, MPI_DOUBLE, window);
  MPI_Win_fence(0, window);
}

static void put_stream(struct side *side) {
  long puts = count > 1 ? pairs : STREAM;
  MPI_Win_lock_all(0, window);
  for (long i = 0; i < puts; i++)
    MPI_Put(side->out + i * bytes, count, MPI_DOUBLE, peer, i * (MPI_Aint)bytes, count, MPI_DOUBLE, window);
  MPI_Win_unlock_all(window);
}

static void get_locked(struct side *side) {
  MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
  for (int i = 0; i < pairs; i++) {
    MPI_Get(side->in, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, window);
    MPI_Win_flush(peer, window);
  }
  MPI_Win_unlock(peer, window);
}

static void put_exposed(struct side *side) {
  static MPI_Group everyone;
  if (!side->round)
    MPI_Comm_group(side->comm, &everyone);
  MPI_Win_post(everyone, 0, window);
  MPI_Win_start(everyone, 0, window);
  for (int i = 0; i < pairs; i++)
    MPI_Put(side->out + i * bytes, count, MPI_DOUBLE, peer, i * (MPI_Aint)bytes, count, MPI_DOUBLE, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
}

static void put_locked(struct side *side) {
  for (int i = 0; i < pairs; i++) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
    MPI_Put(side->out, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, window);
    MPI_Win_unlock(peer, window);
  }
}

static MPI_File file;

static void write_parts(struct side *side) {
  for (int i = 0; i < pairs; i++)
    MPI_File_write_at(file, (i * size + rank) * (MPI_Offset)bytes, side->out + i * bytes, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

static void probe(struct side *side) {
  for (int i = 0, found = 0; i < POLLS; i++)
    MPI_Iprobe(peer, 0, side->comm, &found, MPI_STATUS_IGNORE);
}

static void post_unanswered(struct side *side) {
  for (int i = 0; !side->round && i < 2 * PAIRS; i++)
    MPI_Irecv(side->in + i, 1, MPI_CHAR, peer, i, side->comm, &side->requests[i]);
}

static void test(struct side *side) {
  post_unanswered(side);
  for (int i = 0, done = 0; i < POLLS; i++)
    MPI_Test(side->requests, &done, MPI_STATUS_IGNORE);
}

static void test_any(struct side *side) {
  post_unanswered(side);
  for (int i = 0, done = 0, position = 0; i < POLLS; i++)
    MPI_Testany(2 * PAIRS, side->requests, &position, &done, MPI_STATUS_IGNORE);
}

static void ask(struct side *side) {
  for (int i = 0, answer = 0; i < POLLS; i++)
    MPI_Comm_rank(side->comm, &answer);
}

static void make_datatypes(struct side *side) {
  (void)side;
  for (int i = 0; i < POLLS; i++) {
    MPI_Datatype column;
    MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    MPI_Type_free(&column);
  }
}

static void pack(struct side *side) {
  char packed[POLLS * sizeof(double)];
  for (int i = 0, position = 0; i < POLLS; i++)
    MPI_Pack(side->out, 1, MPI_DOUBLE, packed, sizeof packed, &position, side->comm);
}

struct turn {
  struct side *side;
  long rounds;
  void (*step)(struct side *);
};

static void *repeat(void *context) {
  struct turn *turn = context;
  for (long i = 0; i < turn->rounds; i++, turn->side->round++)
    turn->step(turn->side);
  return NULL;
}

static double seconds_for(void (*step)(struct side *), int threads, long rounds) {
  pthread_t others[THREADS];
  struct turn turns[THREADS];
  MPI_Barrier(MPI_COMM_WORLD);
  double began = MPI_Wtime();
  for (int i = threads; i--;) {
    turns[i] = (struct turn){&sides[i], rounds, step};
    if (i)
      pthread_create(&others[i], NULL, repeat, &turns[i]);
    else
      repeat(&turns[i]);
  }
  for (int i = 1; i < threads; i++)
    pthread_join(others[i], NULL);
  double seconds = MPI_Wtime() - began;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static const struct pattern {
  const char *name;
  void (*step)(struct side *);
} patterns[] = {
    {"exchange", exchange},
    {"threads", exchange},
    {"tags", new_tags},
    {"buffers", new_buffers},
    {"columns", columns},
    {"deep", deep},
    {"waitany", wait_any},
    {"persistent", persistent},
    {"sendrecv", send_receive},
    {"barrier", barrier},
    {"bcast", broadcast},
    {"allreduce", reduce},
    {"alltoallv", transpose},
    {"iallreduce", reduce_later},
    {"put", put_fence},
    {"get", get_locked},
    {"iprobe", probe},
    {"test", test},
    {"testany", test_any},
    {"stream", put_stream},
    {"exposed", put_exposed},
    {"locked", put_locked},
    {"write", write_parts},
    {"beside_file", exchange},
    {"rank", ask},
    {"datatypes", make_datatypes},
    {"pack", pack},
};

static int has_window(const struct pattern *pattern) {
  return pattern->step == put_fence || pattern->step == put_stream || pattern->step == get_locked || pattern->step == put_exposed ||
         pattern->step == put_locked;
}

static void prepare(const struct pattern *pattern, int threads) {
  size_t room = 2 * pairs * bytes + (pattern->step == new_buffers ? POOL_BYTES : 0);
  room += pattern->step == put_stream ? STREAM * sizeof(double) : 0;
  for (int i = 0; i < threads; i++) {
    sides[i].out = memset(malloc(room), 1, room);
    sides[i].in = memset(malloc(room), 1, room);
    for (int slot = 0; slot < 2 * PAIRS; slot++)
      sides[i].requests[slot] = MPI_REQUEST_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &sides[i].comm);
  }
  MPI_Type_vector(count > 1 ? count : 2, 1, pairs, MPI_DOUBLE, &strided);
  MPI_Type_commit(&strided);
  if (pattern->step == write_parts || !strcmp(pattern->name, "beside_file"))
    MPI_File_open(MPI_COMM_WORLD, "parts", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  void *base = NULL;
  if (has_window(pattern))
    MPI_Win_allocate((MPI_Aint)room, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
}

static void finish(const struct pattern *pattern) {
  for (int i = 0; i < 2 * PAIRS; i++) {
    MPI_Request *request = &sides[0].requests[i];
    if (*request != MPI_REQUEST_NULL && pattern->step == persistent) {
      MPI_Request_free(request);
    } else if (*request != MPI_REQUEST_NULL) {
      MPI_Cancel(request);
      MPI_Wait(request, MPI_STATUS_IGNORE);
    }
  }
  if (has_window(pattern))
    MPI_Win_free(&window);
  if (file)
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
  const struct pattern *pattern = NULL;
  for (size_t i = 0; argc == 4 && i < sizeof patterns / sizeof *patterns; i++)
    pattern = strcmp(patterns[i].name, argv[1]) ? pattern : &patterns[i];
  if (!pattern)
    return 2;
  int threads = strcmp(pattern->name, "threads") ? 1 : THREADS;
  int provided = 0;
  bytes = strtol(argv[2], NULL, 10);
  long rounds = strtol(argv[3], NULL, 10);
  MPI_Init_thread(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  peer = (rank + 1) % size;
  count = (int)(bytes / sizeof(double));
  pairs = count > 1 ? 4 : PAIRS;
  prepare(pattern, threads);
  double seconds = 0;
  if (rounds)
    seconds = seconds_for(pattern->step, threads, rounds);
  else
    for (rounds = 1; (seconds = seconds_for(pattern->step, threads, rounds)) < SECONDS / 2;)
      rounds = seconds < SECONDS / 20 ? 4 * rounds : (long)((double)rounds * SECONDS / seconds);
  if (rank == 0)
    printf("seconds %g\n", seconds / (double)rounds);
  finish(pattern);
  return MPI_Finalize();
}
