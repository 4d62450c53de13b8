/* Correct: each datatype differs from some type that the program has for its buffer. */
#include <complex.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SELF MPI_COMM_SELF
#define SCENE static __attribute__((noinline)) void
#define SHARE(buffer, count, type) MPI_Bcast(buffer, count, type, 0, SELF)

struct header {
  int count, tag;
};

struct record {
  int id;
  float weight;
  double value;
  char name[8];
  unsigned ready : 1, kind : 7;
};

static volatile int ten = 10;
static volatile double used;

static __attribute__((noinline)) void use(const void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

SCENE bytes_and_unions(void) {
  double values[4] = {0};
  _Alignas(8) char room[64] = {0};
  union {
    double real;
    int halves[2];
  } either = {0};
  enum { SOLID, LIQUID } phase = LIQUID;
  double complex z[2] = {0};
  SHARE(values, 5, MPI_BYTE);
  SHARE(values, 9, MPI_CHAR);
  SHARE(room + 8, 3, MPI_DOUBLE);
  SHARE(&either, 1, MPI_INT);
  SHARE(&phase, 1, MPI_INT);
  SHARE(z, 3, MPI_DOUBLE);
}

SCENE as_ints(int *halves) {
  SHARE(halves, 3, MPI_INT);
  used = 0;
}

SCENE as_ints_by_a_jump(int *halves) { SHARE(halves, 3, MPI_INT); }

SCENE as_anything(void *data, int count, MPI_Datatype type) {
  SHARE(data, count, type);
  used = 0;
}

SCENE nominally_doubles(double *data, int count, MPI_Datatype type) {
  SHARE(data, count, type);
  used = *data;
}

SCENE casts(void) {
  static long words[16];
  long local[8] = {0}, *block = calloc(ten, sizeof *block);
  int *halves = (int *)block;
  double real = 1;
  struct record whole = {0};
  SHARE(halves, 3, MPI_INT);
  SHARE((int *)local, 16, MPI_INT);
  SHARE(local, 3, MPI_2INT);
  SHARE((uint64_t *)&real, 1, MPI_UINT64_T);
  SHARE(&whole, sizeof whole / sizeof(int), MPI_INT);
  SHARE(&block, 1, MPI_AINT);
  MPI_Allreduce(MPI_IN_PLACE, &real, 1, MPI_LONG, MPI_BXOR, SELF);
  as_ints((int *)local), as_ints((int *)words), as_ints((int *)block);
  as_ints_by_a_jump((int *)local), as_ints_by_a_jump((int *)words), as_ints_by_a_jump((int *)block);
  as_anything(local, 3, MPI_FLOAT);
  nominally_doubles((double *)block, 3, MPI_LONG);
  use(halves);
  free(block);
}

SCENE one_block_for_several(void) {
  double *reals = calloc(ten, sizeof(double) + sizeof(float));
  float *rest = (float *)(reals + ten);
  struct header *message = calloc(1, sizeof *message + ten * sizeof(double));
  struct {
    long length;
    float items[1];
  } *old = calloc(ten, 8);
  void *untyped = calloc(ten, 8);
  SHARE(reals, ten, MPI_DOUBLE);
  SHARE(rest + 1, 3, MPI_FLOAT);
  SHARE(message + 1, 3, MPI_DOUBLE);
  SHARE(old->items, 7, MPI_FLOAT);
  SHARE(untyped, 3, MPI_SHORT);
  use(rest);
  free(reals), free(message), free(old), free(untyped);
}

static __attribute__((noinline)) void *fresh(size_t bytes) { return malloc(bytes); }

SCENE in_a_freed_block(void) {
  float *floats = fresh(80);
  SHARE(floats, 3, MPI_FLOAT);
  free(floats);
}

SCENE left_over_pointers(void) {
  long *old = fresh(80);
  use(&old);
  free(old);
  in_a_freed_block();
  int *ints = fresh(80);
  SHARE(ints + 1, 3, MPI_INT);
  free(ints);
}

SCENE several_members(void) {
  struct {
    double position[3], velocity[3], mass;
    int head[2], payload[20];
  } body = {0};
  struct record records[4] = {{0}};
  MPI_Datatype plain, type;
  MPI_Aint at[] = {offsetof(struct record, value), offsetof(struct record, id), offsetof(struct record, name), 24};
  MPI_Type_create_struct(4, (int[]){1, 1, 8, 1}, at, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_CHAR, MPI_UNSIGNED}, &plain);
  MPI_Type_create_resized(plain, 0, sizeof *records, &type);
  MPI_Type_commit(&type);
  SHARE(body.position, 6, MPI_DOUBLE);
  SHARE(body.velocity, 4, MPI_DOUBLE);
  SHARE(body.head, 7, MPI_INT);
  SHARE(&records[1].id, 3, type);
  MPI_Type_create_resized(MPI_FLOAT, 0, sizeof *records, &type);
  MPI_Type_commit(&type);
  SHARE(&records[0].weight, 4, type);
}

SCENE across_variables(void) {
  int count = 1;
  double value = 2;
  MPI_Datatype type;
  MPI_Aint at[] = {0, (char *)&value - (char *)&count};
  MPI_Type_create_struct(2, (int[]){1, 1}, at, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
  MPI_Type_commit(&type);
  SHARE(&count, 1, type);
}

/* Optimised, the variables of each share a place, with each other or with a literal. */
SCENE shared_places(int turn) {
  long later[2];
  if (turn) {
    float reals[4];
    use(reals);
    SHARE(reals, 4, MPI_FLOAT);
  } else {
    int ints[4];
    use(ints);
    SHARE(ints, 4, MPI_INT);
  }
  { SHARE(((short[]){turn, 1, 2}), 3, MPI_SHORT); }
  {
    const int *named = (int[]){turn, 1, 2};
    used = 0;
    SHARE((void *)named, 3, MPI_INT);
  }
  use(later);
}

SCENE whole_structs(void) {
  struct {
    double position[3];
    long id;
  } particles[8] = {0};
  MPI_Datatype some;
  MPI_Type_indexed(2, (int[]){4, 4}, (int[]){0, 12}, MPI_DOUBLE, &some);
  MPI_Type_commit(&some);
  SHARE(particles, 4, MPI_DOUBLE);
  SHARE(particles, 8, MPI_DOUBLE);
  SHARE(particles, 1, some);
}

SCENE names_that_change_no_bit(void) {
  size_t length = ten;
  float real = 1;
  uint64_t mask[8] = {0};
  MPI_Allreduce(MPI_IN_PLACE, &length, 1, MPI_LONG, MPI_SUM, SELF);
  SHARE((int *)&real, 1, MPI_INT);
  SHARE((double *)mask, 3, MPI_DOUBLE);
  MPI_Allreduce(MPI_IN_PLACE, mask, 6, MPI_UNSIGNED, MPI_BOR, SELF);
}

SCENE rows_behind_their_table(void) {
  double **rows = calloc(ten, sizeof *rows + ten * sizeof **rows);
  for (long i = 0; i < ten; i++)
    rows[i] = (double *)(rows + ten) + i * ten;
  SHARE(rows[3], ten, MPI_DOUBLE);
  free(rows);
}

static __attribute__((noinline)) void *kept(void) {
  static void *block;
  return block = block ? block : fresh(200);
}

SCENE freed_and_given_out_again(void) {
  double *old = fresh(200);
  use(&old);
  free(old);
  SHARE(kept(), 3, MPI_FLOAT);
}

SCENE realigned(void) {
  _Alignas(64) double values[4] = {0};
  long next[4] = {0};
  SHARE(values, 4, MPI_DOUBLE);
  SHARE(next, 4, MPI_LONG);
}

/* The same four frames, at each distance from a multiple of 64. */
SCENE descend(int levels) {
  if (levels)
    descend(levels - 1);
  realigned();
  used = 0;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  bytes_and_unions();
  casts();
  one_block_for_several();
  left_over_pointers();
  several_members();
  across_variables();
  whole_structs();
  names_that_change_no_bit();
  rows_behind_their_table();
  freed_and_given_out_again();
  descend(ten);
  for (int turn = 0; turn < 2; turn++)
    shared_places(turn + ten - 10);
  return MPI_Finalize();
}
