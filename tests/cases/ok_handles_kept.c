// ranks=2 expect=clean
/* Handles that look leaked or stale: one kept for the whole run, one freed by a callback in MPI_Finalize,
   thousands made and freed through copies, and a type freed while a request and a derived type still use it. */
#include <mpi.h>
#include <stdio.h>
static MPI_Comm for_life, for_library;
static int at_finalize(MPI_Comm c, int key, void *value, void *extra) {
  (void)c, (void)key, (void)value, (void)extra;
  return MPI_Comm_free(&for_library);
}
int main(int argc, char **argv) {
  int rank, key, out[4] = {1, 2, 3, 4}, in[4] = {0};
  MPI_Datatype pair, quad;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &for_life);
  MPI_Comm_dup(MPI_COMM_WORLD, &for_library);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  for (int i = 0; i < 2000; i++) { /* MPI hands out the same handle value again */
    MPI_Comm made, copy;
    MPI_Comm_split(for_life, 0, rank, &made);
    copy = made;
    MPI_Barrier(made);
    MPI_Comm_free(&copy);
  }
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_contiguous(2, pair, &quad);
  MPI_Type_free(&pair);
  MPI_Type_commit(&quad);
  MPI_Irecv(in, 1, quad, 1 - rank, 0, for_library, &request);
  MPI_Type_free(&quad);
  MPI_Send(out, 4, MPI_INT, 1 - rank, 0, for_library);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 0)
    puts(in[3] == 4 ? "right" : "WRONG");
  MPI_Finalize();
  return in[3] != 4;
}
