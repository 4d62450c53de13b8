// ranks=2 expect=clean
// An array of doubles lends part of its room to floats, and only the casts in the calls say so.
#include <cstring>
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double work[10] = {};
  const float coarse[3] = {1, 2, 3};
  std::memcpy(work, coarse, sizeof coarse);
  MPI_Bcast((float *)work, 3, MPI_FLOAT, 0, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, reinterpret_cast<float *>(work), 3, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize();
}
