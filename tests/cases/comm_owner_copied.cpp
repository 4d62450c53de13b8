// ranks=2 expect=invalid-handle
#include <mpi.h>
struct Solver {
  MPI_Comm comm;
  Solver() { MPI_Comm_dup(MPI_COMM_WORLD, &comm); }
  ~Solver() { MPI_Comm_free(&comm); } // BUG a copy of the object frees it too
};
static void solve(Solver solver) { MPI_Barrier(solver.comm); }
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  {
    Solver solver;
    solve(solver);
  }
  MPI_Finalize();
}
