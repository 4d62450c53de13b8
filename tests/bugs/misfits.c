/* Datatypes that do not fit their variables. Each comment gives a finding's severity and words. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define SELF MPI_COMM_SELF
#define SCENE static __attribute__((noinline)) void

struct cell {
  double mass;
  int id;
  double cached;
};

struct particle {
  double position[3];
  double velocity[3];
  float charges[2];
  int id;
};

struct grid {
  int cells;
  double *density;
  long **rows;
};

static volatile int ten = 10;
static volatile double used;
static char sink[4096];
long steps = 5;
static double *field;

static __attribute__((noinline)) void use(const void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

static MPI_Datatype pair(MPI_Datatype first, MPI_Datatype second, MPI_Aint distance, MPI_Aint extent) {
  MPI_Datatype plain, type;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, distance}, (MPI_Datatype[]){first, second}, &plain);
  MPI_Type_create_resized(plain, 0, extent, &type);
  MPI_Type_commit(&type);
  return type;
}

SCENE locals(void) {
  long total = ten, ids[8] = {1};
  double sum = 0;
  float narrow = 1;
  int counts[4] = {0}, count = ten;
  unsigned flags = 0;
  bool done = false;
  MPI_Bcast(&total, 1, MPI_INT, 0, SELF);                   // error: total is long int, but is passed as MPI_INT
  MPI_Bcast(ids, 8, MPI_INT, 0, SELF);                      // error: ids holds long int
  MPI_Allreduce(sink, &sum, 1, MPI_FLOAT, MPI_SUM, SELF);   // error: sum is double, but is passed as MPI_FLOAT
  MPI_Bcast(&narrow, 1, MPI_DOUBLE, 0, SELF);               // error: narrow is float, but is passed as MPI_DOUBLE
  MPI_Allreduce(counts, sink, 4, MPI_FLOAT, MPI_SUM, SELF); // error: counts holds int
  MPI_Bcast(&count, 1, MPI_FLOAT, 0, SELF);                 // note: count is int
  MPI_Allreduce(&flags, sink, 1, MPI_INT, MPI_MAX, SELF);   // warning: flags is unsigned int
  MPI_Bcast(&done, 1, MPI_INT, 0, SELF);                    // error: done is _Bool
  long extents[2] = {1, 2};
  MPI_Bcast(extents, 2, MPI_INT, 0, SELF); // error: extents holds long int
  used = sum;
}

static void inlined(void) {
  size_t length = ten;
  MPI_Bcast(&length, 1, MPI_INT, 0, SELF); // error: length is size_t
  used = length;
}

SCENE of_any_length(int length) {
  double row[length];
  use(row);
  MPI_Bcast(row, length, MPI_FLOAT, 0, SELF); // error: row holds double
  use(row);
}

SCENE statics(void) {
  static double table[100];
  static int *list;
  MPI_Bcast(&steps, 1, MPI_INT, 0, SELF);        // error: steps is long int
  MPI_Bcast(&table[10], 20, MPI_FLOAT, 0, SELF); // error: table holds double
  MPI_Bcast(&list, ten, MPI_INT, 0, SELF);       // error: is the pointer list itself
  MPI_Bcast(table, 7, MPI_INT, 0, SELF);         // note: table holds double
}

SCENE halo(double *row, int count) {
  MPI_Bcast(row + 1, count, MPI_FLOAT, 0, SELF); // error: row holds double
  used = 0;
}

SCENE ends_in_a_jump(long *keys) {
  MPI_Bcast(keys, 4, MPI_INT, 0, SELF); // error: keys holds long int
}

SCENE through_members(struct grid *grid) {
  MPI_Bcast(grid->density, grid->cells, MPI_FLOAT, 0, SELF); // error: grid->density holds double
  MPI_Bcast(grid->rows[1], grid->cells, MPI_INT, 0, SELF);   // error: grid->rows holds long int
  MPI_Bcast(grid->rows, 2, MPI_DOUBLE, 0, SELF);             // error: is the pointers in grid->rows
  used = grid->cells;
}

SCENE on_the_heap(void) {
  long *keys = calloc(ten, sizeof *keys);
  double *values = calloc(ten, sizeof *values);
  struct grid grid = {ten, values, calloc(2, sizeof(long *))};
  grid.rows[1] = keys;
  field = calloc(ten, sizeof *field);
  MPI_Bcast(keys, ten, MPI_INT, 0, SELF); // error: keys holds long int
  halo(values, 4);
  ends_in_a_jump(keys);
  through_members(&grid);
  MPI_Bcast(field, ten, MPI_FLOAT, 0, SELF);  // error: field holds double
  MPI_Bcast(&values, 1, MPI_DOUBLE, 0, SELF); // error: is the pointer values itself
  MPI_Bcast(&values, 80, MPI_BYTE, 0, SELF);  // error: is the pointer values itself
  MPI_Bcast(&keys, 1000, MPI_LONG, 0, SELF);  // error: is the pointer keys itself
  char *text = "a short one";
  MPI_Bcast(&text, 6, MPI_CHAR, 0, SELF); // error: is the pointer text itself
  free(keys), free(values), free(grid.rows), free(field);
  field = NULL; /* or else it could excuse the next block at its address */
}

SCENE members(void) {
  struct particle one = {.id = 1};
  struct {
    double value;
    long index;
  } best = {1, 2};
  MPI_Bcast(&one.id, 1, MPI_SHORT, 0, SELF);                       // error: the member id of one is int
  MPI_Bcast(one.position, 4, MPI_DOUBLE, 0, SELF);                 // error: past the end of the member position of one
  MPI_Bcast(one.charges, 3, MPI_FLOAT, 0, SELF);                   // error: past the end of the member charges of one
  MPI_Allreduce(&best, sink, 1, MPI_DOUBLE_INT, MPI_MAXLOC, SELF); // error: the member index of best is long int
}

SCENE structs(void) {
  struct cell *cells = calloc(ten, sizeof *cells), few[3] = {{0}};
  MPI_Datatype unsized = pair(MPI_DOUBLE, MPI_INT, offsetof(struct cell, id), 16);
  MPI_Datatype swapped = pair(MPI_INT, MPI_DOUBLE, offsetof(struct cell, id), sizeof *cells);
  MPI_Datatype packed = pair(MPI_DOUBLE, MPI_DOUBLE, 20, sizeof *cells), column;
  MPI_Datatype unpadded = pair(MPI_DOUBLE, MPI_DOUBLE, 12, sizeof *cells);
  MPI_Type_vector(3, 1, 3, MPI_FLOAT, &column);
  MPI_Type_commit(&column);
  MPI_Bcast(cells, ten, unsized, 0, SELF); // error: extent is not the size of the elements of cells
  MPI_Bcast(few, 3, swapped, 0, SELF);     // error: the member mass of few is double, but is passed as MPI_INT
  MPI_Bcast(cells, 1, packed, 0, SELF);    // error: out of step with the member cached of cells
  MPI_Bcast(cells, 1, unpadded, 0, SELF);  // error: out of step with the member cached of cells
  MPI_Bcast(few, 3, MPI_DOUBLE, 0, SELF);  // error: the member id of few is int
  MPI_Bcast(few, 1, column, 0, SELF);      // error: the member mass of few is double
  MPI_Type_free(&unsized), MPI_Type_free(&swapped), MPI_Type_free(&packed), MPI_Type_free(&column);
  free(cells);
}

SCENE in_any_type(void *data, MPI_Datatype type) {
  MPI_Bcast(data, 1, type, 0, SELF); // error: is the pointer pointer itself
  used = 0;
}

SCENE after_many_turns(void) {
  long values[4] = {0}, *pointer = values;
  MPI_Datatype four;
  MPI_Type_contiguous(4, MPI_LONG, &four);
  MPI_Type_commit(&four);
  in_any_type(&pointer, four);
  MPI_Datatype types[] = {MPI_LONG, MPI_INT};
  for (int turn = 0; turn <= 1000000; turn++)
    MPI_Bcast(values, 4, types[turn / 1000000], 0, SELF); // error: values holds long int
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  locals();
  inlined();
  of_any_length(ten);
  statics();
  on_the_heap();
  members();
  structs();
  after_many_turns();
  return MPI_Finalize();
}
