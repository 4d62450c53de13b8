/* Correct in any order of matching and completion. Rank 0 prints a fingerprint of the order that it saw, and of its empty polls. */
#include "scenarios.h"

#include <unistd.h>

enum { ROUNDS = 5, MOST_RANKS = 8 };

static unsigned long order;
static int tag, total, values[MOST_RANKS];
static MPI_Request requests[MOST_RANKS];
static MPI_Comm comm;

static void note(long what) { order = order * 1000003 + what + 1; }

static void took(const MPI_Status *status, int value) {
  EXPECT(value == status->MPI_SOURCE);
  note(value);
  total += value;
}

static void receive(void) {
  MPI_Status status;
  MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, &status);
  took(&status, values[0]);
}

static void probe(void) {
  MPI_Status status;
  MPI_Probe(MPI_ANY_SOURCE, tag, comm, &status);
  MPI_Recv(values, 1, MPI_INT, status.MPI_SOURCE, tag, comm, MPI_STATUS_IGNORE);
  took(&status, values[0]);
}

static void poll_for_message(void) {
  MPI_Status status;
  MPI_Message message;
  for (int found = 0; !found; note(found))
    MPI_Improbe(MPI_ANY_SOURCE, tag, comm, &found, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(values, 1, MPI_INT, &message, &status);
  took(&status, values[0]);
}

static void replace(void) {
  MPI_Status status;
  MPI_Sendrecv_replace(values, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_ANY_SOURCE, tag, comm, &status);
  took(&status, values[0]);
}

static void post_all(int is_wildcard) {
  requests[0] = MPI_REQUEST_NULL;
  for (int i = 1; i < size; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, is_wildcard ? MPI_ANY_SOURCE : i, tag, comm, &requests[i]);
}

static void wait_for_all(void) {
  MPI_Status statuses[MOST_RANKS];
  post_all(1);
  for (int done = 0; !done; note(done))
    MPI_Testall(size, requests, &done, statuses);
  for (int i = 1; i < size; i++)
    took(&statuses[i], values[i]);
}

static void take_any(int polls) {
  MPI_Status status;
  for (int position = 0, done = 1; !done || position != MPI_UNDEFINED; note(done)) {
    if (polls)
      MPI_Testany(size, requests, &position, &done, &status);
    else
      MPI_Waitany(size, requests, &position, &status);
    if (position != MPI_UNDEFINED)
      took(&status, values[position]);
  }
}

static void wait_for_any(void) {
  post_all(0);
  take_any(0);
}

static void test_any_wildcard(void) {
  post_all(1);
  take_any(1);
}

static void persistent(void) {
  requests[0] = MPI_REQUEST_NULL;
  for (int i = 1; i < size; i++)
    MPI_Recv_init(&values[i], 1, MPI_INT, i, tag, comm, &requests[i]);
  MPI_Startall(size - 1, requests + 1);
  take_any(0);
  for (int i = 1; i < size; i++)
    MPI_Request_free(&requests[i]);
}

static void take_some(int (*some)(int, MPI_Request *, int *, int *, MPI_Status *)) {
  MPI_Status statuses[MOST_RANKS];
  int positions[MOST_RANKS];
  post_all(0);
  for (int count = 0; count != MPI_UNDEFINED; note(count)) {
    some(size, requests, &count, positions, statuses);
    for (int i = 0; count != MPI_UNDEFINED && i < count; i++)
      took(&statuses[i], values[positions[i]]);
  }
}

static void wait_for_some(void) { take_some(MPI_Waitsome); }

static void test_some(void) { take_some(MPI_Testsome); }

/* In a communicator whose ranks are not the world's. */
static void all_ways(void) {
  void (*const each[])(void) = {receive, probe, poll_for_message, replace};
  void (*const all[])(void) = {wait_for_all, wait_for_any, test_any_wildcard, persistent, wait_for_some, test_some};
  enum { EACH = sizeof each / sizeof *each, WAYS = EACH + sizeof all / sizeof *all };
  int own = other;
  MPI_Request listener;
  MPI_Comm_split(WORLD, 0, own, &comm);
  MPI_Irecv(&rank, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &listener);
  srand(getpid());
  for (tag = 0; tag < ROUNDS * WAYS; tag++, total = 0) {
    if (own) {
      usleep(rand() % 2000);
      MPI_Send(&own, 1, MPI_INT, 0, tag, comm);
    }
    for (int i = 1; !own && i < size && tag % WAYS < EACH; i++)
      each[tag % WAYS]();
    if (!own && tag % WAYS >= EACH)
      all[tag % WAYS - EACH]();
    EXPECT(own || total == size * (size - 1) / 2);
    MPI_Barrier(comm);
  }
  MPI_Cancel(&listener);
  MPI_Wait(&listener, MPI_STATUS_IGNORE);
  MPI_Comm_free(&comm);
  if (!own)
    printf("order %lx\n", order);
}

/* Each collective that may return early, in an order that is safe. */
static void collectives(void) {
  int one = 1, sum = 0, all[MOST_RANKS] = {0};
  MPI_Request request;
  MPI_Bcast(&one, 1, MPI_INT, size - 1, WORLD);
  MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
  MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD);
  MPI_Ibcast(&total, 1, MPI_INT, 0, WORLD, &request);
  MPI_Scatter(all, 1, MPI_INT, &sum, 1, MPI_INT, 0, WORLD);
  EXPECT(sum == rank);
  MPI_Comm_split(WORLD, rank % 2, 0, &comm);
  MPI_Scan(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
  EXPECT(sum == rank / 2 + 1);
  MPI_Comm across;
  MPI_Intercomm_create(comm, 0, WORLD, 1 - rank % 2, 0, &across);
  MPI_Bcast(&one, 1, MPI_INT, rank % 2 ? 0 : rank ? MPI_PROC_NULL : MPI_ROOT, across);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&across);
  MPI_Comm_free(&comm);
}

SCENARIO_MAIN(SCENARIO(all_ways), SCENARIO(collectives))
