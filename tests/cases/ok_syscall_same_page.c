// ranks=2 expect=clean
/* The kernel reads and writes a page that also holds pending buffers. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static struct {
  int in[8];
  char text[64];
  char back[64];
  int out[8];
} __attribute__((aligned(4096))) pg;
static int big[16384];
int main(int argc, char **argv) {
  int rank, fd[2] = {-1, -1}, bad = 0;
  static int sink[16384];
  MPI_Request rq[3];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  FILE *f = tmpfile();
  if (!f || pipe(fd))
    MPI_Abort(MPI_COMM_WORLD, 2);
  setvbuf(f, NULL, _IONBF, 0);
  strcpy(pg.text, "checkpoint");
  pg.out[0] = rank + 1;
  MPI_Irecv(pg.in, 8, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &rq[0]);
  MPI_Isend(pg.out, 8, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &rq[1]);
  MPI_Isend(big, 16384, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &rq[2]);
  if (write(fd[1], pg.text, 64) != 64)
    bad++;
  else
    bad += read(fd[0], pg.back, 64) != 64;
  bad += fwrite(pg.text, 1, 64, f) != 64;
  bad += fwrite(big, sizeof big, 1, f) != 1; /* saving a pending send buffer is legal */
  MPI_Recv(sink, 16384, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(3, rq, MPI_STATUSES_IGNORE);
  bad += strcmp(pg.back, "checkpoint") != 0 || pg.in[0] != 2 - rank;
  fclose(f);
  MPI_Finalize();
  return bad;
}
