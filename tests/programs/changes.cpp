// Members and elements that change inside the standard library, and a frame that an exception ends.
#include <algorithm>
#include <mpi.h>
#include <vector>

struct Solver {
  // NOLINTBEGIN(misc-non-private-member-variables-in-classes)
  std::vector<double> field = std::vector<double>(8);
  int sweeps = 0;
  // NOLINTEND(misc-non-private-member-variables-in-classes)

  void sweep(double &residual) {
    std::fill(field.begin(), field.end(), 1.5); // FILL
    sweeps++;                                   // COUNT
    residual = 0.25;                            // RESIDUAL
  }
};

static void give_up(int code) {
  int local = code;
  // NOLINTNEXTLINE(misc-throw-by-value-catch-by-reference)
  throw local; // THROW
}

static int overwrite_stack() {
  volatile int many[64];
  for (volatile int &one : many)
    one = -1;
  return many[0];
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  Solver solver;
  double error = 1;
  solver.sweep(error);
  try {
    give_up(3);
    error = 0; // NOLINT(clang-analyzer-deadcode.DeadStores)
  } catch (int) {
    overwrite_stack();
  }
  MPI_Finalize(); // END
}
