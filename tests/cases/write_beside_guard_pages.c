// ranks=1 expect=buffer-write options=--level=check
/* Guard pages, as a fibre library makes them, must not blind the checks. */
#include <mpi.h>
#include <stdlib.h>
#include <sys/mman.h>
int main(int argc, char **argv) {
  int in;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 40; i++)
    mprotect(aligned_alloc(4096, i % 2 ? 65536 : 1 << 20), 4096, PROT_NONE);
  int *out = calloc(1000, sizeof *out);
  MPI_Isend(out, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request); // BUG overwritten on the next line
  *out = 1;
  MPI_Recv(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
