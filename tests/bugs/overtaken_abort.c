// The launcher's SIGTERM reaches an aborting rank before that rank can exit, as it may under load.
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

void _exit(int status) {
  for (;;)
    raise(SIGTERM);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Abort(MPI_COMM_WORLD, 3); // ABORT
}
