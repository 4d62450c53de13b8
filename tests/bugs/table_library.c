/* Two libraries with the same instructions, from different lines. */
#include <mpi.h>

static int table[4], in[8];

void send_table(int count) {
#ifdef SECOND
  MPI_Sendrecv(table, count, MPI_INT, 0, 0, in, 8, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); // SECOND
#else
  MPI_Sendrecv(table, count, MPI_INT, 0, 0, in, 8, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
#endif
}
