// ranks=2 expect=collective-mismatch
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static int rank;
static void *reduce_task(void *arg) {
  int id = *(int *)arg, n = id ? 8 : 2, in[8] = {0}, out[8];
  usleep(id == rank ? 0 : 200000);                             /* fixes the order: rank r starts with task r */
  MPI_Allreduce(in, out, n, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // BUG two threads, one communicator, no agreed order
  return NULL;
}
int main(int argc, char **argv) {
  int level, id[2] = {0, 1};
  pthread_t t[2];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int k = 0; k < 2; k++)
    pthread_create(&t[k], NULL, reduce_task, &id[k]);
  for (int k = 0; k < 2; k++)
    pthread_join(t[k], NULL);
  printf("rank %d done\n", rank);
  MPI_Finalize();
  return 0;
}
