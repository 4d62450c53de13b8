/* Sends random data from seed argv[1] in threes: as it is, through a datatype with gaps, and with one element changed. It prints the
 * place of that element, and the sum before the change. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void put(char *at, MPI_Datatype type, int value) {
  if (type == MPI_DOUBLE)
    *(double *)at = value / 8.0;
  else if (type == MPI_FLOAT)
    *(float *)at = (float)value / 8;
  else if (type == MPI_INT)
    *(int *)at = value;
  else
    *(long *)at = value;
}

static void send(const char *data, int count, MPI_Datatype type, char *in, int room, MPI_Datatype element) {
  MPI_Sendrecv(data, count, type, 0, 0, in, room, element, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  srand(strtol(argv[1], NULL, 10));
  MPI_Datatype types[] = {MPI_DOUBLE, MPI_FLOAT, MPI_INT, MPI_LONG}, spread;
  for (int turn = 0; turn < 200; turn++) {
    MPI_Datatype type = types[turn % 4];
    int width = 0, block = 1 + rand() % (1 << rand() % 10), blocks = 9 + rand() % (1 << rand() % 10), count = block * blocks;
    MPI_Type_size(type, &width);
    char *dense = calloc(count, width), *gappy = calloc(2 * count, width), *in = calloc(count, width);
    double sum = 0;
    for (int i = 0; i < count; i++) {
      int value = rand() % 20001 - 10000;
      put(dense + i * width, type, value);
      put(gappy + (i + i / block * block) * width, type, value);
      sum += turn % 4 < 2 ? value / 8.0 : value;
    }
    MPI_Type_vector(blocks, block, 2 * block, type, &spread);
    MPI_Type_commit(&spread);
    send(dense, count, type, in, count, type);
    send(gappy, 1, spread, in, count, type);
    int changed = rand() % count;
    dense[changed * width + rand() % width] ^= (char)(1 << rand() % 7);
    send(dense, count, type, in, count, type);
    printf("%d %.17g\n", changed, sum);
    MPI_Type_free(&spread);
    free(dense), free(gappy), free(in);
  }
  return MPI_Finalize();
}
