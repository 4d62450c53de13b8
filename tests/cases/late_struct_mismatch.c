// ranks=2 expect=type-mismatch
#include <mpi.h>
static MPI_Datatype pair(int count, MPI_Datatype first, MPI_Datatype rest) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){1, count}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){first, rest}, &type);
  MPI_Type_commit(&type);
  return type;
}
int main(int argc, char **argv) {
  int rank, record[4] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 1; i < 5000; i++) {
    MPI_Datatype type = pair(i, MPI_INT, MPI_CHAR);
    MPI_Type_free(&type);
  }
  if (rank)
    MPI_Send(record, 1, pair(3, MPI_INT, MPI_FLOAT), 0, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(record, 1, pair(3, MPI_FLOAT, MPI_INT), 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG after 5,000 other types
  MPI_Finalize();
}
