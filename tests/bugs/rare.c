/* The last rank crashes in the 50th run, which a file counts. Its halo has a NaN by then. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

struct particle {
  int id;
  double mass;
  char kind[4];
};

static int count_run(void) {
  FILE *file = fopen("runs", "a");
  fputc('.', file);
  long runs = ftell(file);
  fclose(file);
  return (int)runs;
}

int main(int argc, char **argv) {
  int rank, size, run = 0, lengths[] = {1, 1};
  double grid[4][3] = {{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {9, 10, 11}}, halo[4] = {0};
  struct particle particles[2] = {{7, 1.5, "ion"}, {8, 2.5, "gas"}};
  MPI_Datatype column, pair, particle;
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0)
    printf("run %d\n", run = count_run());
  fflush(stdout);
  MPI_Bcast(&run, 1, MPI_INT, 0, MPI_COMM_WORLD);
  int is_unlucky = run == atoi(argv[1]) && rank == size - 1;
  grid[2][1] = is_unlucky ? NAN : grid[2][1];
  MPI_Type_vector(4, 1, 3, MPI_DOUBLE, &column);
  MPI_Type_create_struct(2, lengths, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &pair);
  MPI_Type_create_resized(pair, 0, sizeof *particles, &particle);
  MPI_Type_commit(&column);
  MPI_Type_commit(&particle);
  int other = size - 1 - rank;
  MPI_Status status;
  MPI_Sendrecv(&grid[0][1], 1, column, other, 0, halo, 4, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &status); // HALO
  MPI_Isend(&grid[0][2], 1, column, MPI_PROC_NULL, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(particles, 2, particle, MPI_PROC_NULL, 2, MPI_COMM_WORLD, &requests[1]);
  double *weights = is_unlucky ? NULL : halo;
  weights[0] = run;            // BUG
  MPI_Barrier(MPI_COMM_WORLD); // BARRIER
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Finalize();
}
