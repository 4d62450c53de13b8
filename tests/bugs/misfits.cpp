// Datatypes that do not fit their variables. Each comment gives a finding's severity and words.
#define OMPI_SKIP_MPICXX
#include <array>
#include <complex>
#include <memory>
#include <mpi.h>
#include <vector>

#define SELF MPI_COMM_SELF
#define SCENE __attribute__((noinline)) void

static volatile int ten = 10;

namespace settings {
std::vector<long> sizes(4);
}

struct Base {
  virtual ~Base() = default;
  std::vector<double> weights = std::vector<double>(ten);
};

struct Solver : Base {
  std::size_t steps = 0;
  std::unique_ptr<float[]> residuals{new float[20]()};
  std::vector<std::vector<long>> lists{3, std::vector<long>(ten)};

  SCENE share() {
    MPI_Bcast(&steps, 1, MPI_INT, 0, SELF);                        // error: the member steps of
    MPI_Bcast(weights.data(), weights.size(), MPI_FLOAT, 0, SELF); // error: weights holds double
    MPI_Bcast(residuals.get(), 4, MPI_DOUBLE, 0, SELF);            // error: residuals holds float
    MPI_Bcast(lists[2].data(), ten, MPI_INT, 0, SELF);             // error: lists holds long int
    steps++;
  }
};

template <typename T> static SCENE share(std::vector<T> &values) {
  MPI_Bcast(values.data(), values.size(), MPI_INT, 0, SELF); // error: values holds
  values.clear();
}

static SCENE containers() {
  std::vector<double> values(ten);
  std::vector<std::size_t> offsets(ten);
  std::vector<int> counts(ten);
  std::array<long, 3> extents{1, 2, 3};
  std::complex<double> phase{1, 2};
  MPI_Bcast(values.data(), ten, MPI_FLOAT, 0, SELF);                          // error: values holds double
  MPI_Bcast(&counts, ten, MPI_INT, 0, SELF);                                  // error: is the container counts itself
  MPI_Bcast(extents.data(), 3, MPI_INT, 0, SELF);                             // error: extents holds long int
  MPI_Allreduce(MPI_IN_PLACE, &phase, 1, MPI_C_FLOAT_COMPLEX, MPI_SUM, SELF); // error: phase
  MPI_Bcast(settings::sizes.data(), 4, MPI_INT, 0, SELF);                     // error: sizes holds long int
  share(offsets);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::make_unique<Solver>()->share();
  containers();
  return MPI_Finalize();
}
