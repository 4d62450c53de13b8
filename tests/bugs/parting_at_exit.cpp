// Rank 1 gives up while a thread still uses a global that exit() destroys.
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <vector>

std::vector<int> weights(4, 1);
std::vector<double> field(1 << 20);

// Long after the process would have ended, had nothing kept it.
void work_after_destructors() {
  static volatile bool is_exiting;
  std::atexit([] { is_exiting = true; });
  std::thread([] {
    while (!is_exiting)
      usleep(1000);
    usleep(500000);
    field[0] += 1;
  }).detach();
}

int main(int argc, char **argv) {
  int rank, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  work_after_destructors();
  int cells = rank ? 0 : 10;
  if (weights[0] == 0 || cells == 0)
    std::exit(1);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
