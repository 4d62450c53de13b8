/* Leaves messages and requests in Open MPI's structures until the test lets it finish. */
#include "gate.h"
#include "scenarios.h"

enum { LARGE = 70000, MOST = 800, EARLY = 4, WARM_UP = 20, MARKER = 9000 };

static char out[LARGE], in[LARGE];
static MPI_Request requests[MOST];
static int posted;

static void open_gate(const char *name) { fclose(fopen(name, "w")); }

static void post(int bytes, int target, int tag, MPI_Comm comm) { MPI_Isend(out, bytes, MPI_BYTE, target, tag, comm, &requests[posted++]); }

static void take(int source, int tag, MPI_Comm comm) { MPI_Recv(in, LARGE, MPI_BYTE, source, tag, comm, MPI_STATUS_IGNORE); }

/* After this, rank 0 has seen all that the sender has sent so far. */
static void hand_over(int sender) {
  if (rank == sender)
    MPI_Send(out, 0, MPI_BYTE, 0, MARKER, WORLD);
  if (rank == 0)
    take(sender, MARKER, WORLD);
}

/* Rank 0 makes no MPI call from here until it is let go. */
static void put_to_sleep(void) {
  if (rank == 0)
    open_gate("asleep");
  pass_gate("asleep");
}

static void hold(void) {
  say_ready();
  pass_gate("go");
}

static MPI_Comm reversed(void) {
  MPI_Comm comm;
  MPI_Comm_split(WORLD, 0, other, &comm);
  MPI_Comm_set_name(comm, "reversed");
  return comm;
}

/* The test has the same two rules. */
static int bytes_of(int tag) {
  static const int sizes[] = {8, 0, 40, LARGE, 1000};
  return sizes[tag % 5];
}

static int count_of(int sender) {
  static const int counts[] = {0, 8, 200, MOST};
  return counts[sender];
}

static void three_senders(void) {
  const MPI_Comm comms[] = {WORLD, reversed()};
  const int receivers[] = {0, size - 1};
  for (int i = 0; i < WARM_UP; i++) /* which earns it a fast box */
    hand_over(2);
  for (int tag = 0; rank && tag < EARLY; tag++)
    post(bytes_of(tag), receivers[tag % 2], tag, comms[tag % 2]);
  for (int sender = 1; sender < size; sender++)
    hand_over(sender);
  put_to_sleep();
  for (int tag = EARLY; tag < count_of(rank); tag++)
    post(bytes_of(tag), receivers[tag % 2], tag, comms[tag % 2]);
  hold();
  for (int sender = 1; rank == 0 && sender < size; sender++)
    for (int tag = 0; tag < count_of(sender); tag++)
      take(tag % 2 ? size - 1 - sender : sender, tag, comms[tag % 2]);
  MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
}

static void show_objects(MPI_Comm comm) {
  MPI_Datatype kept;
  MPI_Datatype freed;
  MPI_Request waited;
  MPI_Type_contiguous(3, MPI_INT, &kept);
  MPI_Type_contiguous(5, MPI_INT, &freed);
  MPI_Irecv(in, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF, &waited);
  printf("object comm %p\nobject kept %p\nobject freed %p\n", (void *)(size_t)comm, (void *)(size_t)kept, (void *)(size_t)freed);
  printf("object int %p\nobject waited %p\nobject posted %p\n", (void *)(size_t)MPI_INT, (void *)(size_t)waited, (void *)(size_t)*requests);
  MPI_Send(out, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&waited, MPI_STATUS_IGNORE);
  MPI_Type_free(&freed);
}

/* For two ranks. */
static void some_of_each(void) {
  enum { LATE = 14 };
  static int numbers[4][10];
  MPI_Comm comm = reversed();
  MPI_Request persistent = MPI_REQUEST_NULL;
  if (rank == 1) {
    post(8, 0, 5, WORLD);
    post(LARGE, 0, 6, WORLD);
    MPI_Bcast(numbers[0], 3, MPI_INT, 0, comm);
  } else {
    MPI_Irecv(numbers[1], 10, MPI_INT, 1, 7, WORLD, &requests[posted++]);
    MPI_Irecv(numbers[2], 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[posted++]);
    MPI_Recv_init(numbers[3], 1, MPI_INT, 1, 8, WORLD, &persistent);
    MPI_Ibarrier(WORLD, &requests[posted++]);
  }
  hand_over(1);
  if (rank == 0)
    show_objects(comm);
  put_to_sleep();
  for (int i = 0; rank == 1 && i < LATE; i++)
    post(4, 0, 9, WORLD);
  hold();
  if (rank == 1) {
    post(40, 0, 7, WORLD);
    post(8, 1, 0, comm);
    MPI_Ibarrier(WORLD, &requests[posted++]);
  } else {
    for (int i = 0; i < 2 + LATE; i++)
      take(1, i < 2 ? 5 + i : 9, WORLD);
    MPI_Bcast(numbers[0], 3, MPI_INT, 0, comm);
    MPI_Request_free(&persistent);
  }
  MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
}

/* With few fragments, small messages pass the larger ones that wait for theirs. */
static void overtaking(void) {
  enum { LARGER = 12, ALL = 15 };
  put_to_sleep();
  for (int tag = 0; rank == 1 && tag < ALL; tag++)
    post(tag < LARGER ? 1000 : 4, 0, tag, WORLD);
  if (rank == 1)
    open_gate("sent");
  pass_gate("sent");
  for (int i = 0, found = 0; rank == 0 && i < ALL; i++)
    MPI_Iprobe(1, MARKER, WORLD, &found, MPI_STATUS_IGNORE);
  hold();
  for (int tag = 0; rank == 0 && tag < ALL; tag++)
    take(1, tag, WORLD);
  MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
}

static void exchange(MPI_Comm comm, int peer, int messages) {
  static char slots[MOST / 2][LARGE / 10];
  MPI_Datatype type;
  MPI_Type_contiguous(LARGE / 1000, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  posted = 0;
  for (int i = 0; i < messages; i++) {
    MPI_Isend(out, i % 7 ? 1 : 100, type, peer, i, comm, &requests[posted++]);
    MPI_Irecv(slots[i], 100, type, i % 3 ? peer : MPI_ANY_SOURCE, i, comm, &requests[posted++]);
  }
  MPI_Type_free(&type);
  MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
}

/* Makes and frees everything that the readers follow, as fast as it can. For an even size. */
static void churn(void) {
  enum { COMMS = 6 };
  say_ready();
  for (int round = 0, done = 0; !done; round++) {
    MPI_Comm comms[COMMS];
    MPI_Request barrier;
    for (int i = 0; i < COMMS; i++)
      MPI_Comm_dup(i ? MPI_COMM_SELF : WORLD, &comms[i]);
    MPI_Ibarrier(comms[0], &barrier);
    exchange(comms[0], other, 1 + round % 40 * 5);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
    for (int i = 0; i < COMMS; i++) {
      exchange(comms[i], i ? 0 : other, 4);
      MPI_Comm_free(&comms[i]);
    }
    MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, 0, &comms[0]);
    if (rank)
      MPI_Comm_free(&comms[0]);
    done = access("go", F_OK) == 0;
    MPI_Bcast(&done, 1, MPI_INT, 0, WORLD);
  }
}

SCENARIO_MAIN(SCENARIO(three_senders), SCENARIO(some_of_each), SCENARIO(overtaking), SCENARIO(churn))
