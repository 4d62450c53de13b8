/* Programs that work only in the order that they nearly always get. They need three ranks. */
#include "scenarios.h"

#include <unistd.h>

static void send_in_turn(int tag) {
  if (rank == 2)
    usleep(150000);
  MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD);
}

/* One wildcard among harmless ones, in one round of many. */
static void late_rival(void) {
  for (int round = 0, value = 0, sum = 0; round < 30; round++) {
    if (rank)
      MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
    for (int i = 1; !rank && i < size; i++, sum += value)
      MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    if (rank && round == 20)
      send_in_turn(2);
    for (int i = 1; !rank && round == 20 && i < size; i++) {
      MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE); // late_rival
      if (value != i)
        MPI_Abort(WORLD, 3);
    }
  }
}

static void posted_early(void) {
  int values[2];
  MPI_Request requests[2];
  for (int i = 0; !rank && i < 2; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[i]); // posted_early
  MPI_Barrier(WORLD);
  if (rank)
    return send_in_turn(0);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT(values[0] == 1);
}

static void first_to_complete(void) {
  int values[2], position;
  MPI_Request requests[2];
  if (rank)
    return send_in_turn(0);
  for (int i = 0; i < 2; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 0, WORLD, &requests[i]);
  MPI_Waitany(2, requests, &position, MPI_STATUS_IGNORE); // first_to_complete
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  EXPECT(position == 0);
}

/* Rank 2 sends only after rank 1 has, but MPI need not deliver them so. */
static void overtaken(void) {
  int value = 0;
  if (rank == 2)
    MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank)
    MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
  if (rank == 1)
    MPI_Send(&value, 1, MPI_INT, 2, 0, WORLD);
  if (!rank) {
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); // overtaken
    MPI_Recv(&value, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
  }
}

/* It hangs before it learns what its wildcard has taken. */
static void stolen(void) {
  int values[2];
  MPI_Request request;
  if (rank)
    return send_in_turn(0);
  MPI_Irecv(&values[0], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request); // stolen
  MPI_Recv(&values[1], 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Its second run fails, whatever the order. */
static void unlucky(void) {
  int value = 0;
  if (rank)
    return send_in_turn(0);
  for (int i = 1; i < size; i++)
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
  FILE *runs = fopen("runs", "a");
  fputc('x', runs);
  EXPECT(ftell(runs) != 2);
}

static void early_broadcast(void) {
  int value = 0;
  if (rank == 1)
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); // receive
  MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);                        // early_broadcast
  if (rank == 0)
    MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
}

/* No MPI would let this finish. */
static void stuck_in_sum(void) {
  int value = 0;
  if (rank == 1)
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
}

SCENARIO_MAIN(SCENARIO(late_rival), SCENARIO(posted_early), SCENARIO(first_to_complete), SCENARIO(overtaken), SCENARIO(stolen),
              SCENARIO(unlucky), SCENARIO(early_broadcast), SCENARIO(stuck_in_sum))
