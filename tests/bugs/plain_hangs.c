/* For jobs that run without the shim. The first scenarios hang; the last two only seem to. */
#include "gate.h"
#include "scenarios.h"
#include <pthread.h>

#define IGNORE MPI_STATUS_IGNORE

static int value, values[2], large[1 << 16];
static MPI_Request requests[2];

static void wrong_tag(void) {
  if (rank == 0)
    MPI_Send(&value, 1, MPI_INT, 1, 100, WORLD);
  say_ready();
  if (rank == 1)
    MPI_Recv(&value, 1, MPI_INT, 0, 150, WORLD, IGNORE); // WRONG_TAG
  MPI_Barrier(WORLD);                                    // BARRIER
}

/* Each of six ranks waits for the next, in a call of its own. */
static void ring_of_calls(void) {
  int next = (rank + 1) % size, index;
  for (int i = 0; i < 2 && rank < 2; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, next, i, WORLD, &requests[i]);
  if (rank == 2)
    MPI_Issend(&value, 1, MPI_INT, next, 2, WORLD, requests);
  say_ready();
  if (rank == 0)
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); // MPI_Waitall
  if (rank == 1)
    MPI_Waitany(2, requests, &index, IGNORE); // MPI_Waitany
  if (rank == 2)
    MPI_Wait(requests, IGNORE); // MPI_Wait
  if (rank == 3)
    MPI_Probe(next, 3, WORLD, IGNORE); // MPI_Probe
  if (rank == 4)
    MPI_Send(large, 1 << 16, MPI_INT, next, 4, WORLD); // MPI_Send
  if (rank == 5)
    MPI_Sendrecv(&value, 1, MPI_INT, rank, 9, values, 1, MPI_INT, next, 5, WORLD, IGNORE); // MPI_Sendrecv
}

/* Ranks 0 and 3 go on to MPI_Finalize. */
static void misdirected(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_set_name(copy, "copy");
  if (rank == 0) {
    MPI_Send(&value, 1, MPI_INT, 1, 1, copy);
    MPI_Send(&value, 1, MPI_INT, 3, 2, WORLD);
  }
  say_ready();
  if (rank == 1)
    MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, IGNORE); // WRONG_COMM
  if (rank == 2)
    MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, IGNORE); // WRONG_PEER
}

/* Open MPI does not note which request these are blocked on, but none of them can complete. */
static void unnamed_requests(void) {
  MPI_Comm copy;
  for (int i = 0; i < 2 && rank == 0; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, 1 + i, 0, WORLD, &requests[i]);
  if (rank == 1)
    MPI_Ibarrier(WORLD, requests);
  if (rank == 2)
    MPI_Isend(large, 1 << 16, MPI_INT, 1, 1, WORLD, requests);
  say_ready();
  if (rank < 2)
    MPI_Wait(requests, IGNORE);
  else if (rank == 2)
    MPI_Send(large, 1 << 16, MPI_INT, 3, 1, WORLD);
  else
    MPI_Comm_dup(WORLD, &copy);
}

/* Rank 0 is late. Rank 3's barrier waits for rank 1, and rank 1 for rank 3, but rank 1 passes the
 * barrier on all the same. Rank 4 has a receive from rank 5 pending, but waits for the other. */
static void late_rank(void) {
  MPI_Comm four;
  MPI_Comm_split(WORLD, rank / 4, rank, &four);
  say_ready();
  if (rank == 0) {
    pass_gate("go"); // LATE
    MPI_Send(&value, 1, MPI_INT, 4, 0, WORLD);
  }
  if (rank < 4)
    MPI_Ibarrier(four, requests);
  for (int i = 0; i < 2 && rank == 4; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, 5 * i, 0, WORLD, &requests[i]);
  if (rank == 1 || rank == 5)
    MPI_Recv(&value, 1, MPI_INT, rank == 1 ? 3 : 4, 0, WORLD, IGNORE);
  if (rank < 5)
    MPI_Wait(requests, IGNORE);
  if (rank >= 3)
    MPI_Send(&value, 1, MPI_INT, rank == 3 ? 1 : 9 - rank, 0, WORLD);
  if (rank == 4)
    MPI_Wait(&requests[1], IGNORE);
}

static void *send_late(void *unused) {
  pass_gate("go");
  MPI_Send(values, 1, MPI_INT, other, 0, WORLD);
  return unused;
}

static void late_threads(void) {
  pthread_t sender;
  pthread_create(&sender, NULL, send_late, NULL);
  say_ready();
  MPI_Recv(&value, 1, MPI_INT, other, 0, WORLD, IGNORE);
  pthread_join(sender, NULL);
}

SCENARIO_MAIN(SCENARIO(wrong_tag), SCENARIO(ring_of_calls), SCENARIO(misdirected), SCENARIO(unnamed_requests), SCENARIO(late_rank),
              SCENARIO(late_threads))
