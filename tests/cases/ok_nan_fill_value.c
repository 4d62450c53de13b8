// ranks=3 expect=clean
/* NaN marks missing samples, +Inf is an empty rank's identity for a minimum, and 0/0 is computed but never used. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
  int rank, valid = 0;
  double mine[4], all[12], sum = 0, least;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int owned = rank == 2 ? 0 : 3;
  double low = INFINITY, local = 0;
  for (int i = 0; i < 4; i++)
    mine[i] = i < owned ? rank + i + 1 : NAN;
  for (int i = 0; i < owned; i++)
    local += mine[i], low = mine[i] < low ? mine[i] : low;
  volatile double mean = local / owned;
  double safe = owned ? mean : 0, means;
  MPI_Allgather(mine, 4, MPI_DOUBLE, all, 4, MPI_DOUBLE, MPI_COMM_WORLD);
  MPI_Allreduce(&low, &least, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
  MPI_Allreduce(&safe, &means, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < 12; i++)
    if (!isnan(all[i]))
      valid++, sum += all[i];
  int right = valid == 6 && sum == 15 && least == 1 && means == 5;
  if (rank == 0)
    puts(right ? "right" : "WRONG");
  MPI_Finalize();
  return !right;
}
