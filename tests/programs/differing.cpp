// Variables of many kinds, most of which differ on the last rank.
#include <map>
#include <memory>
#include <mpi.h>
#include <stdio.h>
#include <string>
#include <vector>

enum Scheme { UPWIND, CENTRED };
struct Options {
  Scheme scheme;
  char label[16];
  unsigned verbose : 1, strict : 1;
  float tolerance;
};

Options options;
static int restarts;
namespace physics {
double gravity = 9.81;
}

static int count_calls() {
  static int calls;
  return ++calls;
}

struct Mesh {
  int cells;
  Mesh *self = this;
};

class Solver {
  std::string method;
  std::vector<int> owners;
  std::vector<double> field;
  std::map<int, int> table;
  std::unique_ptr<Mesh> mesh{new Mesh};
  MPI_Comm comm;

public:
  explicit Solver(bool odd) : method(odd ? "gmres" : "cg"), owners(10), field(100000 + odd) {
    owners[9] = odd;
    mesh->cells = odd ? 7 : 8;
    if (odd)
      table[1] = 2;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  }

  void solve(int sweeps, const char *stage) {
    int never_set, same = 5, got;
    double *heap = new double[4];
    puts("ready");
    fflush(stdout);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    never_set = same + sweeps + *stage;
    heap[0] = never_set;
    delete[] heap;
  }
};

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int right = (rank + 1) % size;
  bool odd = rank == size - 1;
  options = odd ? Options{CENTRED, "new", 0, 1, 0.1F} : Options{UPWIND, "old", 0, 0, 0.25F};
  if (odd) {
    restarts = count_calls();
    physics::gravity = 1.62;
  }
  Solver solver(odd);
  solver.solve(odd ? 3 : 2, odd ? "late" : "early");
  MPI_Finalize();
  return right;
}
