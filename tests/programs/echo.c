/* Rank 0 copies its input to its output, says what is preloaded, and exits as it is told. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank = 0;
  char line[100];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && fgets(line, sizeof line, stdin))
    printf("read %s", line);
  if (rank == 0 && getenv("GREETING"))
    printf("greeting %s\n", getenv("GREETING"));
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}
