// One OpenMP thread of rank 1 and one std::thread of rank 2 work until the gate opens.
// All else waits for them. Build with -fopenmp.
#include "gate.h"
#include <condition_variable>
#include <mpi.h>
#include <mutex>
#include <omp.h>
#include <thread>

static std::mutex guard;
static std::condition_variable finished;
static bool is_finished;

__attribute__((noinline)) static void newton() {
  say_ready();
  for (; access("go", F_OK) != 0; usleep(1000)) // NEWTON
    ;
}

static void wait_for_finish() {
  std::unique_lock<std::mutex> lock(guard);
  finished.wait(lock, [] { return is_finished; });
}

static void solve() {
  newton();
  std::lock_guard<std::mutex> lock(guard);
  is_finished = true;
  finished.notify_all();
}

int main(int argc, char **argv) {
  int rank, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 2) {
#pragma omp parallel num_threads(4)
    if (rank == 1 && omp_get_thread_num() == 2)
      newton();
  } else {
    std::thread waiter(wait_for_finish), solver(solve);
    waiter.join();
    solver.join();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
