/* Deadlocks with a record in every table, and with names that must not be printed as they are. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Comm named;
  MPI_Datatype pairs;
  MPI_Request request;
  int rank, values[4], sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &named);
  MPI_Comm_set_name(named, getenv("SITE_LOGIN"));
  MPI_Type_vector(2, 1, 3, MPI_INT, &pairs);
  MPI_Type_commit(&pairs);
  MPI_Type_set_name(pairs, "\033[2J\"pairs\"\n");
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, named);
  MPI_Recv_init(values, 1, pairs, 1 - rank, 7, named, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
