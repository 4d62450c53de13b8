/* Overruns of local variables, in statements whose first line does not name them. */
#include <mpi.h>

#define SCENE static __attribute__((noinline)) void

SCENE next_variable(void) {
  int first[4] = {0}, second[4] = {0}, third[4] = {0}, *sent = second, got[64];
  MPI_Bcast(first, 4, MPI_INT, 0, MPI_COMM_SELF);
  MPI_Bcast(third, 4, MPI_INT, 0, MPI_COMM_SELF);
  MPI_Allreduce( // next_variable
      sent, got, 6, MPI_INT, MPI_SUM, MPI_COMM_SELF);
}

SCENE one_too_many(void) {
  static int got[64];
  int ten[10] = {0};
  MPI_Allreduce( // one_too_many
      ten, got, 11, MPI_INT, MPI_SUM, MPI_COMM_SELF);
}

/* It ends among the saved registers, short of the frame's end. */
SCENE top_of_frame(void) {
  static char got[64];
  char only[16] = {0};
  MPI_Allreduce( // top_of_frame
      only, got, 25, MPI_SIGNED_CHAR, MPI_MAX, MPI_COMM_SELF);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  next_variable();
  one_too_many();
  top_of_frame();
  return MPI_Finalize();
}
