// Rank 2 owns no sample, so its mean is 0 / 0. The job prints "nan" and exits with 0.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank, size, owned = 0;
  double sum = 0, overall;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int sample = rank; sample < 2; sample += size, owned++)
    sum += sample;
  double mean = sum / owned;
  MPI_Allreduce(&mean, &overall, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  printf("%g\n", overall / size);
  MPI_Finalize();
}
