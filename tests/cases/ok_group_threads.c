// ranks=2 expect=clean
/* Two threads call MPI_Comm_create_group with one tag, on different parents. */
#include <mpi.h>
#include <pthread.h>
static MPI_Comm parents[2];
static MPI_Group groups[2];
static void *work(void *second) {
  int one = 1, sum;
  for (int i = 0; i < 200; i++) {
    MPI_Comm comm;
    MPI_Comm_create_group(parents[second != NULL], groups[second != NULL], 0, &comm);
    if (second)
      MPI_Barrier(comm);
    else
      MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
  }
  return NULL;
}
int main(int argc, char **argv) {
  int level;
  pthread_t other;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  for (int i = 0; i < 2; i++) {
    MPI_Comm_dup(MPI_COMM_WORLD, parents + i);
    MPI_Comm_group(parents[i], groups + i); /* MPICH 4.0 crashes on the group of another communicator */
  }
  pthread_create(&other, NULL, work, &other);
  work(NULL);
  pthread_join(other, NULL);
  MPI_Finalize();
}
