// ranks=2 expect=collective-mismatch
/* Looking for a restart file that is not there must not blind the checks. */
#include <mpi.h>
int main(int argc, char **argv) {
  int rank, value = 1;
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (MPI_File_open(MPI_COMM_WORLD, "no-restart.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS)
    MPI_File_close(&file);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD); // BUG
  MPI_Finalize();
}
