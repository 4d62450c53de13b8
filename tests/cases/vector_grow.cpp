// ranks=2 expect=buffer-free
#include <cstdio>
#include <mpi.h>
#include <vector>
struct Sample {
  int v[2048];
};
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int n = 4;
  if (rank == 0) {
    std::vector<Sample> outbox;
    MPI_Request rq[n];
    for (int k = 0; k < n; k++) {
      Sample s;
      for (int &x : s.v)
        x = k + 1;
      outbox.push_back(s); // BUG growth frees storage that earlier sends still use
      MPI_Isend(outbox[k].v, 2048, MPI_INT, 1, k, MPI_COMM_WORLD, &rq[k]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(n, rq, MPI_STATUSES_IGNORE);
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
    int bad = 0;
    for (int k = 0; k < n; k++) {
      Sample s;
      MPI_Recv(s.v, 2048, MPI_INT, 0, k, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      for (int x : s.v)
        bad += x != k + 1;
    }
    printf("wrong values: %d\n", bad);
  }
  MPI_Finalize();
}
