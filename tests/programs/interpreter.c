/* Builds datatypes, posts buffers and touches bytes as its input says. After each post and each
 * touch it prints whether the shim had a finding for that, and whether it was a receive that names a byte twice. */
#include "contract/state.h"
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ARENA = 1 << 18, MOST = 64, MOST_PENDING = 4096 };

static MPI_Datatype types[MOST];
static int type_count;

static int next(void) {
  char word[32];
  return scanf("%31s", word) == 1 ? (int)strtol(word, NULL, 10) : -1;
}

static unsigned long findings(int of_self_overlap) {
  const struct mpidbg_header *const *state = dlsym(RTLD_DEFAULT, "mpidbg_state");
  const struct mpidbg_table *table = &(*state)->tables[MPIDBG_TABLE_OBSERVATIONS];
  unsigned long total = 0;
  const struct mpidbg_observation *seen = (const struct mpidbg_observation *)table->address;
  for (uint32_t i = 1; i < table->used; i++)
    if (seen[i].kind != MPIDBG_OBSERVED_GIVEN_BUFFER && (seen[i].kind == MPIDBG_OBSERVED_SELF_OVERLAP) == of_self_overlap)
      total += seen[i].count;
  return total;
}

/* The constructor's letter, a length, and four arrays of that length. */
static void construct(char letter) {
  int n = next();
  int a[4][MOST] = {{0}};
  MPI_Aint bytes[MOST];
  MPI_Datatype parts[MOST];
  for (int i = 0; i < 4 * n; i++)
    a[i / n][i % n] = next();
  for (int i = 0; i < MOST; i++) {
    bytes[i] = a[2][i];
    parts[i] = types[a[0][i]];
  }
  MPI_Datatype *made = &types[type_count++];
  int distributions[MOST];
  for (int i = 0; i < MOST; i++)
    distributions[i] = MPI_DISTRIBUTE_CYCLIC;
  if (letter == 'v')
    MPI_Type_vector(a[3][0], a[1][0], a[2][0], parts[0], made);
  if (letter == 'h')
    MPI_Type_create_hvector(a[3][0], a[1][0], bytes[0], parts[0], made);
  if (letter == 'i')
    MPI_Type_indexed(n, a[1], a[2], parts[0], made);
  if (letter == 's')
    MPI_Type_create_struct(n, a[1], bytes, parts, made);
  if (letter == 'r')
    MPI_Type_create_resized(parts[0], 0, bytes[0], made);
  if (letter == 'c' || letter == 'f')
    MPI_Type_create_subarray(n, a[1], a[2], a[3], letter == 'c' ? MPI_ORDER_C : MPI_ORDER_FORTRAN, parts[0], made);
  if (letter == 'd')
    MPI_Type_create_darray(a[3][0] * a[3][1], a[3][0] * a[3][1] / 2, 2, a[1], distributions, a[2], a[3], MPI_ORDER_C, parts[0], made);
  MPI_Type_commit(made);
}

static char sink[16 * ARENA];
static MPI_Request requests[MOST_PENDING];
static int is_send[MOST_PENDING];

/* A send's tag is its number, and nothing has that of the receives. */
static void finish(int number) {
  if (requests[number] == MPI_REQUEST_NULL)
    return;
  if (is_send[number])
    MPI_Recv(sink + 8, sizeof sink - 8, MPI_PACKED, 0, number, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  else
    MPI_Cancel(&requests[number]);
  MPI_Wait(&requests[number], MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  volatile char *arena = aligned_alloc(1 << 16, ARENA);
  int pending = 0;
  MPI_Init(&argc, &argv);
  types[0] = MPI_CHAR;
  types[1] = MPI_INT;
  types[2] = MPI_DOUBLE;
  type_count = 3;
  for (char letter; scanf(" %c", &letter) == 1;) {
    unsigned long before = findings(0), overlaps = findings(1);
    if (letter == 'S' || letter == 'R') {
      MPI_Datatype type = types[next()];
      int count = next();
      void *address = (void *)(arena + next());
      if ((is_send[pending] = letter == 'S'))
        MPI_Isend(address, count, type, 0, pending, MPI_COMM_WORLD, &requests[pending]);
      else
        MPI_Irecv(address, count, type, 0, MOST_PENDING, MPI_COMM_WORLD, &requests[pending]);
      pending++;
    } else if (letter == 'W') {
      finish(next());
      continue;
    } else if (letter == '<') {
      sink[0] = arena[next()];
    } else if (letter == '>') {
      arena[next()] = sink[1] = (char)(sink[1] + 1);
    } else if (letter == '.') {
      for (int i = 0; i < pending; i++)
        finish(i);
      for (pending = 0; type_count > 3;)
        MPI_Type_free(&types[--type_count]);
      continue;
    } else {
      construct(letter);
      continue;
    }
    printf("%d%d\n", findings(0) != before, findings(1) != overlaps);
  }
  MPI_Finalize();
  free((void *)arena);
  return 0;
}
