// Marked as in heap_overruns.c.
#include <mpi.h>

#include <algorithm>
#include <map>
#include <vector>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::map<int, int> crowd;
  for (int i = 0; i < 20000; i++)
    crowd[i] = i;
  int count = 4 + argc;
  volatile int *cells = new int[count]; // array_block
  cells[count] = 1;                     // array 20 20
  std::vector<double> field(count);     // vector_block
  field[count] = 1;                     // vector 40 40
  std::vector<char> text(count);        // filled_block
  std::fill_n(text.begin(), 6, 'x');    // filled 5 5
  MPI_Bcast(field.data(), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(text.data(), count, MPI_CHAR, 0, MPI_COMM_WORLD);
  delete[] cells;
  MPI_Finalize();
}
