/* The offset counts doubles, but a file without a view counts in bytes. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
  double part[100];
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 100; i++)
    part[i] = rank + 0.01 * i;
  MPI_File_open(MPI_COMM_WORLD, "field.bin", mode, MPI_INFO_NULL, &file);
  MPI_File_write_at(file, rank * 100, part, 100, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Finalize();
  return 0;
}
