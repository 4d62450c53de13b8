// Correct: an optimiser may give each temporary the place of a smaller variable that is used later.
#include <array>
#include <mpi.h>

template <typename T> static void share(const T &value) {
  static char got[sizeof value];
  MPI_Allgather(&value, sizeof value, MPI_BYTE, got, sizeof value, MPI_BYTE, MPI_COMM_SELF);
}

template <int small, int large> __attribute__((noinline)) static void lend() {
  int later[small];
  share(std::array<int, large>{});
  for (int &value : later)
    value = 1;
  share(later);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  lend<1, 2>();
  lend<3, 4>();
  lend<10, 11>();
  lend<10, 100>();
  return MPI_Finalize();
}
