// ranks=2 expect=clean
/* Build with -fopenmp (without it, the loops run on one thread and still pass). */
#include <mpi.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif
int main(int argc, char **argv) {
  int rank, level, bad = 0, in[2], out[2];
  MPI_Comm lane[2];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  if (level < MPI_THREAD_MULTIPLE)
    MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int t = 0; t < 2; t++)
    MPI_Comm_dup(MPI_COMM_WORLD, &lane[t]);
#pragma omp parallel for num_threads(2) schedule(static, 1) reduction(+ : bad)
  for (int t = 0; t < 2; t++)
    for (int step = 0; step < 10; step++) {
      MPI_Request rq[2];
      out[t] = step + t;
      MPI_Irecv(&in[t], 1, MPI_INT, 1 - rank, t, MPI_COMM_WORLD, &rq[0]);
      MPI_Isend(&out[t], 1, MPI_INT, 1 - rank, t, MPI_COMM_WORLD, &rq[1]);
      MPI_Waitall(2, rq, MPI_STATUSES_IGNORE);
      MPI_Allreduce(MPI_IN_PLACE, &in[t], 1, MPI_INT, MPI_SUM, lane[t]);
      bad += in[t] != 2 * (step + t);
    }
#ifdef _OPENMP /* for 2 s both main threads wait in MPI_Recv; the other threads then send */
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0)
    MPI_Recv(in, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  else {
    sleep(2);
    MPI_Send(out, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD);
  }
#endif
  for (int t = 0; t < 2; t++)
    MPI_Comm_free(&lane[t]);
  MPI_Finalize();
  return bad;
}
