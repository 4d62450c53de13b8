/* A parent that runs until the file "go" appears, and a child that it has let go of, which hangs. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Comm other = MPI_COMM_NULL;
  int value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other);
  int is_child = other != MPI_COMM_NULL;
  if (!is_child)
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
  MPI_Comm_disconnect(&other);
  if (is_child)
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  while (access("go", F_OK) != 0)
    usleep(2000);
  (void)rmdir("unfinished");
  MPI_Finalize();
}
