// Correct: each datatype differs from some type that the program has for its buffer.
#include <array>
#include <map>
#include <memory>
#include <mpi.h>
#include <vector>

#define SELF MPI_COMM_SELF
#define SCENE __attribute__((noinline)) void

static volatile int ten = 10;
static char sink[256];

static SCENE use(const void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

// An optimiser makes one function of all its instances.
template <typename T> static SCENE share(T *data, int count, MPI_Datatype type) {
  MPI_Bcast(data, count, type, 0, SELF);
  use(data);
}

template <typename T> static void add(const T &value, MPI_Datatype type) { MPI_Allreduce(&value, sink, 1, type, MPI_SUM, SELF); }

// NOLINTBEGIN(misc-non-private-member-variables-in-classes)
struct Shape {
  virtual ~Shape() = default;
  virtual int *cells() = 0;
  double *corners = nullptr;
};

struct Mesh : Shape {
  long count = 0;
  int *indices = new int[8]();
  float lengths[4] = {};
  int *cells() override { return indices; }
};
// NOLINTEND(misc-non-private-member-variables-in-classes)

static SCENE through_a_base(Shape *shape) {
  MPI_Bcast(shape->cells(), 3, MPI_INT, 0, SELF);
  MPI_Bcast(static_cast<Mesh *>(shape)->lengths, 3, MPI_FLOAT, 0, SELF);
  use(shape);
}

static SCENE containers() {
  std::vector<char> bytes(64);
  std::vector<std::array<double, 3>> points(ten);
  std::vector<std::pair<double, int>> best(ten);
  std::vector<long> keys(ten);
  std::map<int, std::vector<float>> reals{{1, std::vector<float>(ten)}};
  std::map<int, std::vector<short>> shorts{{1, std::vector<short>(ten)}};
  MPI_Bcast(bytes.data(), 3, MPI_DOUBLE, 0, SELF);
  MPI_Bcast(points.data(), 3 * ten, MPI_DOUBLE, 0, SELF);
  MPI_Bcast(best.data(), ten, MPI_DOUBLE_INT, 0, SELF);
  MPI_Bcast(reinterpret_cast<int *>(keys.data()), 2 * ten, MPI_INT, 0, SELF);
  keys.push_back(1); // its block is now larger than its size
  MPI_Bcast(reinterpret_cast<int *>(keys.data()), 2 * (ten + 1), MPI_INT, 0, SELF);
  share(keys.data(), ten, MPI_LONG);
  share(reals[1].data(), ten, MPI_FLOAT);
  share(shorts[1].data(), ten, MPI_SHORT);
}

template <typename T> static __attribute__((noinline)) T *lend(std::vector<double> &pool) { return reinterpret_cast<T *>(pool.data()); }

static SCENE other_ways_to_a_block() {
  std::vector<double> pool(ten);
  MPI_Bcast(lend<float>(pool), 3, MPI_FLOAT, 0, SELF);
  double *old = new double[25];
  use(&old);
  delete[] old;
  std::map<int, std::vector<float>> reals;
  reals[1].resize(50);
  MPI_Bcast(reals.begin()->second.data(), 3, MPI_FLOAT, 0, SELF);
}

// Optimised, each temporary has the place of the variable that is used after it.
static SCENE temporaries() {
  double later[2];
  add(ten + 1, MPI_INT);
  add(ten * 1.5F, MPI_FLOAT);
  MPI_Allreduce(std::array<int, 2>{ten, 2}.data(), sink, 2, MPI_INT, MPI_SUM, SELF);
  {
    const auto &named = std::array<float, 2>{1.0F * ten, 2};
    use(sink);
    MPI_Allreduce(named.data(), sink, 2, MPI_FLOAT, MPI_SUM, SELF);
  }
  use(later);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  through_a_base(std::make_unique<Mesh>().get());
  containers();
  other_ways_to_a_block();
  temporaries();
  return MPI_Finalize();
}
