// The last rank's values differ from the others' only where gdb does not print them.
#include <cstdio>
#include <cstring>
#include <map>
#include <mpi.h>
#include <string>
#include <vector>

template <int depth> struct Nest { Nest<depth - 1> in; };
template <> struct Nest<0> { int core; };
struct Cell {
  char kind; // padding follows
  double mass;
};

static double field[300][100];
static int same[1000];
static Cell cells[400];
static char text[6000], packed[8] = "ab";
static const char *pointer = text;

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int odd = rank == size - 1;
  std::vector<int> counts(5000);
  std::map<int, int> table;
  std::memset(cells, rank, sizeof cells);
  for (int i = 0; i < 30000; i++) {
    field[i / 100][i % 100] = i;
    counts[i % 5000] = i % 5000;
    same[i % 1000] = i % 1000;
    table[i % 300] = 0;
    cells[i % 400].kind = 'c';
    cells[i % 400].mass = i % 400;
    text[i % 5999] = static_cast<char>('a' + i % 5999 % 26);
  }
  field[271][82] = -odd;
  counts[4711] = -odd;
  table[299] = odd;
  text[5000] = odd ? 'X' : 'Y';
  packed[5] = static_cast<char>(1 + odd);
  std::string name(text);
  Nest<22> nest{};
  *reinterpret_cast<int *>(&nest) = odd;
  long double third = 1.0L / 3 + odd * 1e-19L;
  std::printf("ready %d %Lf\n", pointer == text, third);
  std::fflush(stdout);
  MPI_Recv(same, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
