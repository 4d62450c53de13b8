// A std::vector grows while MPI_Isends point into it. The program "works": MPI happens to copy
// messages this small at once. With larger ones, or another network, it sends freed memory.
#include <cstdio>
#include <mpi.h>
#include <vector>

struct Job {
  int id;
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int me;
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  std::vector<Job> outbox;
  std::vector<MPI_Request> requests;
  for (int id = 0; id < 10; id++) {
    MPI_Request request;
    outbox.push_back(Job{id});
    MPI_Isend(&outbox.back(), sizeof(Job), MPI_BYTE, me, 0, MPI_COMM_WORLD, &request);
    requests.push_back(request);
  }
  int sum = 0;
  for (MPI_Request request : requests) {
    Job job;
    MPI_Recv(&job, sizeof job, MPI_BYTE, me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    sum += job.id;
  }
  std::printf("sum %d\n", sum);
  MPI_Finalize();
}
