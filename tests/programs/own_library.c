/* A library with a mistake inside one call, and with -DPROGRAM, a program that calls it. */
#include <mpi.h>

void exchange(void), assemble(void), measure(void);

#ifdef PROGRAM
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc == 1)
    exchange(); // caller
  else if (rank == 0)
    assemble();
  else
    measure();
  return MPI_Finalize();
}
#else
#ifdef AS_HDF5
int H5open(void) { return 0; }
#endif

void MPI_Send_halo(int *cell) {
  MPI_Send(cell, 1, MPI_INT, 0, 1, MPI_COMM_SELF); // overlap
}

void exchange(void) {
  static int cell, other; /* MPICH aborts rather than copy a cell onto itself */
  MPI_Request requests[2];
  MPI_Irecv(&cell, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
  MPI_Irecv(&other, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[1]);
  MPI_Send_halo(&cell);
  MPI_Send(&(int){0}, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

void assemble(void) { MPI_Barrier(MPI_COMM_WORLD); }

void measure(void) {
  double norm = 0;
  MPI_Allreduce(MPI_IN_PLACE, &norm, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}
#endif
