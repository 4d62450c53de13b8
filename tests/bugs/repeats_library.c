/* Two libraries with the same instructions, from different lines. The second's table is shorter. */
#include <mpi.h>

#ifdef SECOND
static _Alignas(32) int table[7];

void send_table(int *in) {
  MPI_Request request;
  MPI_Irecv(in, 8, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  MPI_Send(table, 8, MPI_INT, 0, 0, MPI_COMM_SELF); // finds buffer-overrun
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void test_request(MPI_Request *request) {
  MPI_Test(request, &(int){0}, MPI_STATUS_IGNORE); // SECOND TEST
}
#else
static _Alignas(32) int table[8];

void send_table(int *in) {
  MPI_Request request;
  MPI_Irecv(in, 8, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  MPI_Send(table, 8, MPI_INT, 0, 0, MPI_COMM_SELF); // innocent
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void test_request(MPI_Request *request) {
  MPI_Test(request, &(int){0}, MPI_STATUS_IGNORE); // FIRST TEST
}
#endif

int *table_address(void) { return table; }
