// Keeps every step's field, until new throws.
#include "address_limit.h"

#include <mpi.h>
#include <vector>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  leave_room(64 << 20);
  std::vector<std::vector<double>> history;
  if (argc > 1) {
    try {
      history.reserve(1L << 40); // CAUGHT
    } catch (const std::bad_alloc &) {
    }
    return history.at(argc).empty();
  }
  for (;;)
    history.emplace_back(100000); // GROW
}
