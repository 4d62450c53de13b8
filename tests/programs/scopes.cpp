// Names that C++ reaches in outer frames, through `this`, in namespaces and from OpenMP regions.
#include <mpi.h>
#include <omp.h>
#include <unistd.h>

#include <vector>

static int level = 1;
int threshold = 100;
volatile bool has_worker;

namespace physics {
double gravity = 9.5;
int order = 2;
} // namespace physics
namespace output {
int order = 3;
}
namespace {
int retries = 4;
}

struct Base {
  int inherited = 6;
};

struct Solver : Base {
  static int instances;
  // NOLINTBEGIN(misc-non-private-member-variables-in-classes)
  int time = 7, rank = 0;
  std::vector<double> residuals{0.5, 0.25, 0.125};
  // NOLINTEND(misc-non-private-member-variables-in-classes)
  void iterate(int limit);
};
int Solver::instances = 1;

__attribute__((noinline)) void exchange(int slot) {
  int message = slot, shadowed = 1;
  while (!has_worker)
    usleep(1000);
  (void)!write(1, "ready\n", 6); // READY
  MPI_Recv(&message, 1, MPI_INT, MPI_ANY_SOURCE, shadowed, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) void detour(int depth) {
  int k = 50 + depth;
  if (depth)
    detour(depth - 1);
  else
    exchange(k - 48);
  asm volatile("");
}

// NOLINTNEXTLINE(readability-make-member-function-const)
__attribute__((noinline)) void Solver::iterate(int limit) {
  int shadowed = 2, unshared = 13, threshold = 5;
  (void)unshared, (void)threshold;
  for (int k = 0; k < limit; k++) {
    if (k < 3)
      continue;
#pragma omp parallel num_threads(2)
    {
      volatile int mine = 10 * omp_get_thread_num();
      if (mine)
        has_worker = true, pause();
      else if (rank == 2)
        detour(1);
      else
        exchange(shadowed);
    }
  }
}

int main(int argc, char **argv) {
  int provided, index = 8, &alias = index;
  (void)alias;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  Solver solver;
  MPI_Comm_rank(MPI_COMM_WORLD, &solver.rank);
  solver.iterate(9 + level + retries);
  MPI_Finalize();
}
