/* A correct program, so that whatever memcheck says of it is about the MPI library. */
#include "scenarios.h"

static void exchange(int count) {
  int *out = calloc(count, sizeof *out), *in = calloc(count, sizeof *in);
  MPI_Request requests[2];
  MPI_Irecv(in, count, MPI_INT, other, 0, WORLD, &requests[0]);
  MPI_Isend(out, count, MPI_INT, other, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT(in[count - 1] == 0);
  free(out);
  free(in);
}

static void communicate(void) {
  exchange(1);
  exchange(100000);
  MPI_Comm half;
  MPI_Comm_split(WORLD, rank % 2, 0, &half);
  MPI_Comm_free(&half);
  int one = 1, sum = 0;
  MPI_Bcast(&one, 1, MPI_INT, 0, WORLD);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  EXPECT(sum == size);
}

SCENARIO_MAIN(SCENARIO(communicate))
