// The arrays of C and C++, for `mpi array`. Element [i][j] holds 100*rank + 10*i + j.
#include <array>
#include <cmath>
#include <complex>
#include <cstdio>
#include <memory>
#include <mpi.h>
#include <valarray>
#include <vector>

struct Particle {
  int id;
  double x, v[3];
};

struct Packet {
  double head, tail[];
};

float cube[2][3][4];
unsigned char bytes[] = {200, 3, 255};
long double wide[] = {0.25L, -8};
bool flags[] = {false, true, true};
Particle particles[] = {{1, 1.5, {1, 2, 3}}, {2, 3, {4, 5, 6}}, {3, 4.5, {7, 8, 9}}};
double *null_on_1, *wild = (double *)0x10;

// Most arrays are in the frame above this one.
static void wait_here(int n, Packet *packet) {
  int never, valarray = n;
  double(*by_rows)[n] = (__typeof__(by_rows))packet;
  (void)valarray, (void)by_rows;
  std::puts("ready");
  std::fflush(stdout);
  MPI_Recv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  int rank, ny = 3, nx = 4;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double vla[ny][nx], *flat = new double[ny * nx], **rows = new double *[ny];
  std::vector<std::vector<int>> nested(ny), ragged = {{1}, {1, 2}}, none;
  for (int i = ny - 1; i >= 0; i--) {
    rows[i] = new double[nx + 8 * i];
    for (int j = 0; j < nx; j++)
      nested[i].push_back(vla[i][j] = rows[i][j] = flat[i * nx + j] = 100 * rank + 10 * i + j);
  }
  std::vector<double> vector(flat, flat + ny * nx), &reference = vector;
  std::valarray<double> valarray(flat, ny * nx);
  std::array<std::array<short, 2>, 2> square = {{{1, -2}, {3, 4}}};
  std::vector<std::complex<double>> waves = {{3, 4}, {0, -1}};
  std::vector<Particle> swarm(particles, particles + 3);
  std::unique_ptr<int[]> owned(new int[2]{7, 8});
  (void)reference, (void)square;
  null_on_1 = rank == 1 ? nullptr : flat;
  cube[1][2][0] = 9;
  if (rank == 1) {
    cube[0][1][3] = cube[1][0][0] = NAN;
    cube[1][1][1] = -INFINITY;
  }
  wait_here(nx, (Packet *)flat);
  MPI_Finalize();
}
