// A job for timing the `mpi` commands: first with small data, then with large. The argument is the
// number of doubles in the large array.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_REQUESTS = 200, UNEXPECTED = 1000 };

int rank, size;
double dt = 1;

static void work(long count, int requests, int depth) {
  if (depth) {
    work(count, requests, depth - 1);
    return;
  }
  double *field = malloc(count * sizeof *field), halo[MOST_REQUESTS];
  MPI_Request pending[MOST_REQUESTS];
  int parity = rank % 2, step = 0, left = (rank + size - 1) % size, right = (rank + 1) % size;
  for (long i = 0; i < count; i++)
    field[i] = i % 1000 + (rank == 1 && i == count - 1);
  for (int i = 0; i < requests; i++) {
    MPI_Irecv(&halo[i], 1, MPI_DOUBLE, right, i, MPI_COMM_WORLD, &pending[i]);
    MPI_Send(&dt, 1, MPI_DOUBLE, left, UNEXPECTED + i, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  step += 1; // posted
  MPI_Barrier(MPI_COMM_WORLD);
  step += 2; // together
  step += 3;
  step += 4;
  step += 5;
  step += parity; // later
  dt /= step;
  for (int i = 0; i < requests; i++)
    MPI_Send(field, 1, MPI_DOUBLE, left, i, MPI_COMM_WORLD);
  MPI_Waitall(requests, pending, MPI_STATUSES_IGNORE);
  for (int i = 0; i < requests; i++)
    MPI_Recv(halo, 1, MPI_DOUBLE, right, UNEXPECTED + i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  free(field); // last
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  puts("ready");
  fflush(stdout);
  while (rank == 0 && access("go", F_OK))
    usleep(50000);
  MPI_Barrier(MPI_COMM_WORLD);
  work(100, 2, 0);
  work(atol(argv[1]), MOST_REQUESTS, 20);
  MPI_Finalize();
}
