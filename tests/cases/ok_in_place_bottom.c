// ranks=2 expect=clean
/* MPI_IN_PLACE, MPI_BOTTOM spanning heap to stack, and equal signatures spelled differently. */
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int rank, id, len[2] = {1, 1}, all[2], quad[4] = {0}, bad = 0;
  MPI_Aint at[2];
  MPI_Request rq;
  MPI_Datatype kinds[2] = {MPI_INT, MPI_DOUBLE}, both, four;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *x = malloc(2 * sizeof *x);
  id = rank ? 0 : 3;
  x[0] = rank ? 0 : 2.5;
  MPI_Get_address(&id, &at[0]);
  MPI_Get_address(x, &at[1]);
  MPI_Type_create_struct(2, len, at, kinds, &both);
  MPI_Type_commit(&both);
  if (rank == 0)
    MPI_Isend(MPI_BOTTOM, 1, both, 1, 0, MPI_COMM_WORLD, &rq);
  else
    MPI_Irecv(MPI_BOTTOM, 1, both, 0, 0, MPI_COMM_WORLD, &rq);
  x[1] = 1;
  free(malloc(100)); /* inside the extent, outside the type */
  MPI_Wait(&rq, MPI_STATUS_IGNORE);
  bad += id != 3 || x[0] != 2.5;
  MPI_Iallreduce(MPI_IN_PLACE, &id, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &rq);
  MPI_Wait(&rq, MPI_STATUS_IGNORE);
  all[rank] = rank;
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, MPI_COMM_WORLD);
  MPI_Type_contiguous(4, MPI_INT, &four);
  MPI_Type_commit(&four);
  MPI_Bcast(quad, rank ? 4 : 1, rank ? MPI_INT : four, 0, MPI_COMM_WORLD);
  bad += id != 6 || all[1] != 1;
  MPI_Type_free(&both);
  MPI_Type_free(&four);
  free(x);
  MPI_Finalize();
  return bad;
}
