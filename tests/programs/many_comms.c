/* Makes communicators in every way, with small numbers that a weak identity would confuse, and keeps them all. */
#include "gate.h"

#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Comm made;
  MPI_Group group;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm parents[] = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_NULL, MPI_COMM_NULL};
  MPI_Comm_dup(MPI_COMM_WORLD, &parents[2]);
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, -rank, &parents[3]);
  for (int turn = 0; turn < 8; turn++)
    for (int i = 0; i < 4; i++) {
      MPI_Comm_dup(parents[i], &made);
      MPI_Comm_split(parents[i], rank % (turn + 1), turn % 2 ? rank : -rank, &made);
      MPI_Comm_group(parents[i], &group);
      MPI_Comm_create_group(parents[i], group, turn % 3, &made);
      MPI_Group_free(&group);
    }
  say_ready();
  pass_gate("go");
  MPI_Finalize();
}
