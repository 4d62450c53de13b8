/* Rank 1 looks up the element that rank 0 asks for, and does not check that it found one. */
#include <mpi.h>
#include <string.h>

struct element {
  char symbol[4];
  double mass;
};

static const struct element *find(const char *symbol) {
  static const struct element table[] = {{"H", 1.008}, {"O", 15.999}};
  for (int i = 0; i < 2; i++)
    if (!strcmp(table[i].symbol, symbol))
      return &table[i];
  return NULL;
}

int main(int argc, char **argv) {
  int rank;
  char symbol[4] = "Fe";
  double mass = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    MPI_Sendrecv(symbol, 4, MPI_CHAR, 1, 0, &mass, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  } else if (rank == 1) {
    MPI_Recv(symbol, 4, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const struct element *found = find(symbol);
    mass = found->mass;
    MPI_Send(&mass, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
