// ranks=3 expect=clean
/* Interior updates between in-flight columns; MPI_PROC_NULL at both ends. */
#include <mpi.h>
#define R 600
#define C 34
static double u[R][C];
int main(int argc, char **argv) {
  int rank, size, bad = 0;
  MPI_Datatype col;
  MPI_Request rq[4];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int lo = rank ? rank - 1 : MPI_PROC_NULL, hi = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  MPI_Type_vector(R, 1, C, MPI_DOUBLE, &col);
  MPI_Type_commit(&col);
  for (int i = 0; i < R; i++)
    for (int j = 0; j < C; j++)
      u[i][j] = rank;
  for (int step = 0; step < 5; step++) {
    MPI_Irecv(&u[0][0], 1, col, lo, 0, MPI_COMM_WORLD, &rq[0]);
    MPI_Irecv(&u[0][C - 1], 1, col, hi, 1, MPI_COMM_WORLD, &rq[1]);
    MPI_Isend(&u[0][1], 1, col, lo, 1, MPI_COMM_WORLD, &rq[2]);
    MPI_Isend(&u[0][C - 2], 1, col, hi, 0, MPI_COMM_WORLD, &rq[3]);
    if (step == 4)
      MPI_Type_free(&col); /* legal while requests use it */
    for (int i = 0; i < R; i++)
      for (int j = 2; j < C - 2; j++)
        u[i][j] = 0.5 * (u[i][j - 1] + u[i][j + 1]);
    MPI_Waitall(4, rq, MPI_STATUSES_IGNORE);
  }
  for (int i = 0; i < R; i++)
    bad += rank && u[i][0] != rank - 1;
  MPI_Finalize();
  return bad != 0;
}
