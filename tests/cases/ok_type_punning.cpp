// ranks=2 expect=clean
// Each datatype differs from the declared type of its variable, and each call is right.
#include <complex>
#include <cstdio>
#include <mpi.h>
struct Point {
  double x, y, z;
};
struct Record {
  int id;
  double weight;
};
enum class Phase : int { solid, liquid };
int main(int argc, char **argv) {
  int rank, lengths[2] = {1, 1};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::complex<double> z(1, rank), zsum;
  MPI_Allreduce(&z, &zsum, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // a complex as two doubles
  Point p{1, 2, 3.0 * rank};
  MPI_Allreduce(MPI_IN_PLACE, &p.x, 3, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // first member for the whole
  Record raw{7 - rank, 2.5 - rank}, typed = raw;
  MPI_Bcast(&raw, sizeof raw, MPI_BYTE, 0, MPI_COMM_WORLD); // a struct as bytes
  MPI_Aint at[2] = {offsetof(Record, id), offsetof(Record, weight)};
  MPI_Datatype members[2] = {MPI_INT, MPI_DOUBLE}, type;
  MPI_Type_create_struct(2, lengths, at, members, &type);
  MPI_Type_commit(&type);
  MPI_Bcast(&typed.id, 1, type, 0, MPI_COMM_WORLD); // an int's address with a struct type
  MPI_Type_free(&type);
  struct {
    double value;
    int rank;
  } best{1.0 + rank, rank};
  MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
  Phase phase = rank ? Phase::solid : Phase::liquid;
  MPI_Bcast(&phase, 1, MPI_INT, 0, MPI_COMM_WORLD); // an enum as its underlying type
  std::size_t n = 3000000000U;
  MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD); // a typedef by width
  bool right = zsum == std::complex<double>(2, 1) && p.y == 4 && p.z == 3 && raw.id == 7 && typed.weight == 2.5 && best.rank == 1 &&
               phase == Phase::liquid && n == 6000000000U;
  if (rank == 1)
    std::puts(right ? "right" : "WRONG");
  MPI_Finalize();
  return !right;
}
