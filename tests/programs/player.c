/* Plays the communication program in the file of its rank: lines of an operation, a peer and a tag. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = 4096 };

int main(int argc, char **argv) {
  int rank = 0;
  int count = 0;
  int values[MOST_STEPS] = {0};
  MPI_Request requests[MOST_STEPS];
  char name[32];
  char words[3][16];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  snprintf(name, sizeof name, "%d.txt", rank);
  FILE *program = fopen(name, "r");
  for (int step = 0; program && fscanf(program, "%15s %15s %15s", words[0], words[1], words[2]) == 3; step++) {
    int peer = (int)strtol(words[1], NULL, 10);
    int tag = (int)strtol(words[2], NULL, 10);
    peer = peer < 0 ? MPI_ANY_SOURCE : peer;
    tag = tag < 0 ? MPI_ANY_TAG : tag;
    if (strcmp(words[0], "send") == 0)
      MPI_Send(&values[step], 1, MPI_INT, peer, tag, MPI_COMM_WORLD);
    else if (strcmp(words[0], "ssend") == 0)
      MPI_Ssend(&values[step], 1, MPI_INT, peer, tag, MPI_COMM_WORLD);
    else if (strcmp(words[0], "isend") == 0)
      MPI_Issend(&values[step], 1, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[count++]);
    else if (strcmp(words[0], "recv") == 0)
      MPI_Recv(&values[step], 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (strcmp(words[0], "irecv") == 0)
      MPI_Irecv(&values[step], 1, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[count++]);
    else if (strcmp(words[0], "probe") == 0)
      MPI_Probe(peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (strcmp(words[0], "barrier") == 0)
      MPI_Barrier(MPI_COMM_WORLD);
    else if (strcmp(words[0], "waitany") == 0)
      MPI_Waitany(count, requests, &peer, MPI_STATUS_IGNORE);
    else if (MPI_Waitall(count, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS)
      count = 0;
  }
  if (program)
    fclose(program);
  MPI_Finalize();
  return 0;
}
