/* Two libraries with the same instructions, from different lines. The second's table is shorter. */
#include <mpi.h>

#ifdef SECOND
static int table[7];

void send_table(int *in) {
  MPI_Sendrecv(table, 8, MPI_INT, 0, 0, in, 8, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); // finds buffer-overrun
}

void test_request(MPI_Request *request) {
  MPI_Test(request, &(int){0}, MPI_STATUS_IGNORE); // SECOND TEST
}
#else
static int table[8];

void send_table(int *in) {
  MPI_Sendrecv(table, 8, MPI_INT, 0, 0, in, 8, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); // innocent
}

void test_request(MPI_Request *request) {
  MPI_Test(request, &(int){0}, MPI_STATUS_IGNORE); // FIRST TEST
}
#endif

int *table_address(void) { return table; }
