/* On four ranks, an array of counts disagrees with another rank's count. */
#include "scenarios.h"

static int out[16], in[16];
static int twos[4] = {2, 2, 2, 2}, counts[4] = {2, 2, 2, 2}, places[4] = {0, 4, 8, 12};

/* In a communicator whose ranks are not the world's. */
static void gathered(void) {
  MPI_Comm reversed;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  counts[1] = 3;
  MPI_Gatherv(out, 2, MPI_INT, in, counts, places, MPI_INT, 0, reversed);
  MPI_Comm_free(&reversed);
}

static void scattered(void) {
  for (int i = 0; i < 3; i++)
    MPI_Scatterv(out, twos, places, MPI_INT, in, 2 + (rank == 1), MPI_INT, 3, WORLD);
}

static void exchanged(void) {
  counts[0] += rank == 2;
  MPI_Alltoallv(out, twos, places, MPI_INT, in, counts, places, MPI_INT, WORLD);
}

static void gathered_by_all(void) {
  counts[1] = 3;
  MPI_Allgatherv(out, 2, MPI_INT, in, counts, places, MPI_INT, WORLD);
}

static void along_a_line(void) {
  MPI_Comm line, copy;
  MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
  MPI_Comm_dup(line, &copy);
  counts[0] += rank == 2;
  MPI_Neighbor_alltoallv(out, twos, places, MPI_INT, in, counts, places, MPI_INT, copy);
}

static void round_a_ring(void) {
  MPI_Comm ring;
  int before = (rank + 3) % 4, next = (rank + 1) % 4;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &before, twos, 1, &next, twos, MPI_INFO_NULL, 0, &ring);
  MPI_Neighbor_allgather(out, 2, MPI_INT, in, 2 + (rank == 0), MPI_INT, ring);
}

/* Their average is a pair too, and an innocent one. */
static void two_pairs(void) {
  counts[1] = counts[3] = 3;
  MPI_Gatherv(out, 2, MPI_INT, in, counts, places, MPI_INT, 0, WORLD);
}

SCENARIO_MAIN(SCENARIO(gathered), SCENARIO(scattered), SCENARIO(exchanged), SCENARIO(gathered_by_all), SCENARIO(along_a_line),
              SCENARIO(round_a_ring), SCENARIO(two_pairs))
