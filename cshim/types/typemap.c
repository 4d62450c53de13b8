#include "types/typemap.h"

#include <stdlib.h>

enum { DEEPEST_NESTING = 200 };

/* A constructor's arguments: its integers, then its addresses, then its large counts. */
struct contents {
  int combiner;
  bool large;
  int64_t *numbers;
  MPI_Datatype *types;
  int64_t type_count;
};

#ifdef HAVE_MPI_Type_get_contents_c
typedef MPI_Count amount;
#define GET_ENVELOPE(type, n, combiner)                                                            \
  mpi.Type_get_envelope_c(type, &(n)[0], &(n)[1], &(n)[2], &(n)[3], combiner)
#define GET_CONTENTS(type, n, integers, addresses, counts, types)                                  \
  mpi.Type_get_contents_c(type, (n)[0], (n)[1], (n)[2], (n)[3], integers, addresses, counts, types)
#else
typedef int amount;
#define GET_ENVELOPE(type, n, combiner)                                                            \
  mpi.Type_get_envelope(type, &(n)[0], &(n)[1], &(n)[3], combiner)
#define GET_CONTENTS(type, n, integers, addresses, counts, types)                                  \
  mpi.Type_get_contents(type, (n)[0], (n)[1], (n)[3], integers, addresses, types)
#endif

static bool is_predefined(int combiner) {
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
         combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

static bool is_regular(int combiner) {
  return combiner == MPI_COMBINER_DUP || combiner == MPI_COMBINER_CONTIGUOUS ||
         combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_SUBARRAY ||
         combiner == MPI_COMBINER_DARRAY;
}

static bool contents_init(struct contents *contents, MPI_Datatype datatype) {
  amount n[4] = {0};
  *contents = (struct contents){0};
  GET_ENVELOPE(datatype, n, &contents->combiner);
  if (is_predefined(contents->combiner))
    return true;
  size_t total = (size_t)n[0] + n[1] + n[2];
  contents->large = n[2] > 0;
  contents->numbers = calloc(total + 1, sizeof(int64_t));
  contents->types = calloc((size_t)n[3] + 1, sizeof(MPI_Datatype));
  int *integers = calloc((size_t)n[0] + 1, sizeof(int));
  bool complete = contents->numbers && contents->types && integers;
  if (complete) {
    _Static_assert(sizeof(MPI_Aint) == 8 && sizeof(MPI_Count) == 8, "a 64-bit machine");
    MPI_Aint *addresses = (MPI_Aint *)contents->numbers + n[0];
    GET_CONTENTS(datatype, n, integers, addresses, (MPI_Count *)addresses + n[1], contents->types);
    contents->type_count = n[3];
    for (amount i = 0; i < n[0]; i++)
      contents->numbers[i] = integers[i];
  }
  free(integers);
  return complete;
}

static void contents_deinit(struct contents *contents) {
  for (int64_t i = 0; i < contents->type_count; i++)
    if (!typemap_is_predefined(contents->types[i]))
      mpi.Type_free(&contents->types[i]);
  free(contents->numbers);
  free(contents->types);
}

static void add_predefined(struct typemap *map, MPI_Datatype datatype) {
  MPI_Count first = 0;
  MPI_Count span = 0;
  mpi.Type_get_true_extent_x(datatype, &first, &span);
  signature_add_element(&map->signature, HANDLE_KEY(datatype), map->size);
  map->fields[map->field_count++] = (struct mpidbg_field){0, map->size, HANDLE_KEY(datatype)};
  /* The pairs for MPI_MINLOC end in an int, with padding before it where the value is short. */
  int64_t tail = map->size && map->size < span ? (int64_t)sizeof(int) : 0;
  layout_add_bytes(&map->layout, first, map->size - tail);
  layout_add_bytes(&map->layout, first + span - tail, tail);
}

/* `count` blocks of `length` elements, `stride` bytes apart. */
static void add_blocks(struct layout *layout, const struct layout *element, int64_t extent,
                       int64_t offset, int64_t length, int64_t count, int64_t stride) {
  struct layout block = {0};
  layout_add(&block, element, 0, length, extent);
  layout_add(layout, &block, offset, count, stride);
  layout_deinit(&block);
}

/* Along one axis of an array: `length` indices from `first`, again every `period`. */
struct axis {
  int64_t size, first, length, period;
};

static struct axis subarray_axis(const struct contents *contents, int64_t axis) {
  int64_t dimensions = contents->numbers[0];
  const int64_t *sizes = contents->numbers + (contents->large ? 2 : 1);
  return (struct axis){sizes[axis], sizes[2 * dimensions + axis], sizes[dimensions + axis],
                       MAX(sizes[axis], 1)};
}

static struct axis darray_axis(const struct contents *contents, int64_t axis) {
  int64_t dimensions = contents->numbers[2];
  const int64_t *after = contents->numbers + 3;
  const int64_t *distributions = contents->large ? after : after + dimensions;
  const int64_t *grid = distributions + 2 * dimensions;
  int64_t size = contents->large ? grid[dimensions + 1 + axis] : after[axis];
  int64_t place = contents->numbers[1];
  for (int64_t faster = dimensions - 1; faster > axis; faster--)
    place /= grid[faster];
  int64_t block = distributions[dimensions + axis];
  if (distributions[axis] == MPI_DISTRIBUTE_NONE)
    return (struct axis){size, 0, size, MAX(size, 1)};
  if (block == MPI_DISTRIBUTE_DFLT_DARG)
    block = distributions[axis] == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + grid[axis] - 1) / grid[axis];
  return (struct axis){size, place % grid[axis] * block, block, MAX(block * grid[axis], 1)};
}

static void add_array(struct layout *result, const struct contents *contents,
                      const struct typemap *element) {
  const int64_t *n = contents->numbers;
  bool is_subarray = contents->combiner == MPI_COMBINER_SUBARRAY;
  int64_t dimensions = is_subarray ? n[0] : n[2];
  int64_t order = is_subarray ? n[contents->large ? 1 : 1 + 3 * dimensions]
                              : n[3 + (contents->large ? 3 : 4) * dimensions];
  int64_t extent = element->extent;
  layout_add(result, &element->layout, 0, 1, 0);
  for (int64_t i = 0; i < dimensions; i++) {
    int64_t index = order == MPI_ORDER_C ? dimensions - 1 - i : i;
    struct axis axis = is_subarray ? subarray_axis(contents, index) : darray_axis(contents, index);
    int64_t spare = axis.size - axis.first - axis.length;
    int64_t whole = spare < 0 ? 0 : spare / axis.period + 1;
    int64_t rest = axis.first + whole * axis.period;
    struct layout outer = {0};
    add_blocks(&outer, result, extent, axis.first * extent, axis.length, whole,
               axis.period * extent);
    layout_add(&outer, result, rest * extent, axis.size - rest, extent);
    layout_deinit(result);
    *result = outer;
    extent *= axis.size;
  }
}

static const char *add_of_one_type(struct layout *layout, const struct contents *contents,
                                   const struct typemap *part) {
  const int64_t *n = contents->numbers;
  int combiner = contents->combiner;
  int64_t extent = part->extent;
  bool in_bytes = combiner == MPI_COMBINER_HVECTOR || combiner == MPI_COMBINER_HINDEXED ||
                  combiner == MPI_COMBINER_HINDEXED_BLOCK;
  int64_t unit = in_bytes ? 1 : extent;
  switch (combiner) {
  case MPI_COMBINER_DUP:
  case MPI_COMBINER_RESIZED:
    layout_add(layout, &part->layout, 0, 1, 0);
    return combiner == MPI_COMBINER_DUP ? "dup" : "resized";
  case MPI_COMBINER_CONTIGUOUS:
    layout_add(layout, &part->layout, 0, n[0], extent);
    return "contiguous";
  case MPI_COMBINER_VECTOR:
  case MPI_COMBINER_HVECTOR:
    add_blocks(layout, &part->layout, extent, 0, n[1], n[0], n[2] * unit);
    return in_bytes ? "hvector" : "vector";
  case MPI_COMBINER_INDEXED:
  case MPI_COMBINER_HINDEXED:
    for (int64_t i = 0; i < n[0]; i++)
      layout_add(layout, &part->layout, n[1 + n[0] + i] * unit, n[1 + i], extent);
    return in_bytes ? "hindexed" : "indexed";
  case MPI_COMBINER_INDEXED_BLOCK:
  case MPI_COMBINER_HINDEXED_BLOCK:
    for (int64_t i = 0; i < n[0]; i++)
      layout_add(layout, &part->layout, n[2 + i] * unit, n[1], extent);
    return in_bytes ? "hindexed_block" : "indexed_block";
  case MPI_COMBINER_SUBARRAY:
  case MPI_COMBINER_DARRAY:
    add_array(layout, contents, part);
    return combiner == MPI_COMBINER_SUBARRAY ? "subarray" : "darray";
  default:
    layout->unknown = true;
    return "derived";
  }
}

/* Of `count` copies of `part`. Two are enough to show its extent. */
static void add_fields(struct typemap *map, const struct typemap *part, int64_t offset,
                       int64_t count) {
  bool is_run = !part->constructor[0] && part->size == part->extent;
  for (int64_t copy = 0; copy < MIN(count, is_run ? 1 : 2); copy++)
    for (unsigned i = 0; i < part->field_count && map->field_count < TYPEMAP_FIELDS; i++) {
      struct mpidbg_field field = part->fields[i];
      field.offset = (int64_t)((uint64_t)field.offset + offset + copy * part->extent);
      field.bytes *= is_run ? count : 1;
      map->fields[map->field_count++] = field;
    }
}

/* How many copies of its part a constructor puts at its very start. 0 if that is not plain. */
static int64_t leading_copies(const struct contents *contents) {
  switch (contents->combiner) {
  case MPI_COMBINER_DUP:
  case MPI_COMBINER_RESIZED:
    return 1;
  case MPI_COMBINER_CONTIGUOUS:
    return contents->numbers[0];
  case MPI_COMBINER_VECTOR:
  case MPI_COMBINER_HVECTOR:
    return contents->numbers[0] ? contents->numbers[1] : 0;
  default:
    return 0;
  }
}

static void describe(struct typemap *map, MPI_Datatype datatype, int nesting);

static void add_derived(struct typemap *map, const struct contents *contents, int nesting) {
  const int64_t *n = contents->numbers;
  bool is_struct = contents->combiner == MPI_COMBINER_STRUCT;
  struct typemap part = {0};
  map->constructor = "struct";
  map->scattered = !is_regular(contents->combiner);
  for (int64_t i = 0; i < contents->type_count; i++) {
    if (i == 0 || contents->types[i] != contents->types[i - 1]) {
      typemap_deinit(&part);
      describe(&part, contents->types[i], nesting + 1);
    }
    if (is_struct)
      layout_add(&map->layout, &part.layout, n[1 + n[0] + i], n[1 + i], part.extent);
    else
      map->constructor = add_of_one_type(&map->layout, contents, &part);
    add_fields(map, &part, is_struct ? n[1 + n[0] + i] : 0,
               is_struct ? n[1 + i] : leading_copies(contents));
    map->scattered |= part.scattered;
    map->shuffled |= part.shuffled || (is_struct && i && n[1 + n[0] + i] < n[n[0] + i]);
    if (is_struct && n[0] > 1)
      signature_add(&map->signature, &part.signature, n[1 + i] * part.size);
    else
      map->signature = part.signature;
  }
  typemap_deinit(&part);
}

static void describe(struct typemap *map, MPI_Datatype datatype, int nesting) {
  MPI_Count size = 0;
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  mpi.Type_size_x(datatype, &size);
  mpi.Type_get_extent_x(datatype, &lower_bound, &extent);
  *map = (struct typemap){.size = size, .extent = extent, .constructor = ""};
  struct contents contents;
  if (!contents_init(&contents, datatype) || nesting > DEEPEST_NESTING)
    map->layout.unknown = map->signature.unknown = true;
  else if (is_predefined(contents.combiner))
    add_predefined(map, datatype);
  else
    add_derived(map, &contents, nesting);
  contents_deinit(&contents);
}

/* MPI's own bounds are a second opinion: a layout that disagrees must accuse nobody. */
static bool agrees_with_mpi(const struct typemap *map, MPI_Datatype datatype) {
  const struct layout *layout = &map->layout;
  if (!layout->count)
    return map->size == 0;
  MPI_Count first = 0;
  MPI_Count span = 0;
  mpi.Type_get_true_extent_x(datatype, &first, &span);
  return first <= layout->runs[0].offset && layout->runs[layout->count - 1].reach <= first + span;
}

void typemap_init(struct typemap *map, MPI_Datatype datatype) {
  describe(map, datatype, 0);
  layout_finish(&map->layout);
  map->layout.unknown |= !agrees_with_mpi(map, datatype);
}

bool typemap_is_predefined(MPI_Datatype datatype) {
  amount n[4] = {0};
  int combiner = MPI_COMBINER_NAMED;
  GET_ENVELOPE(datatype, n, &combiner);
  return is_predefined(combiner);
}

int64_t typemap_part_count(MPI_Datatype datatype) {
  amount n[4] = {0};
  int combiner = MPI_COMBINER_NAMED;
  GET_ENVELOPE(datatype, n, &combiner);
  return n[3];
}

void typemap_deinit(struct typemap *map) { layout_deinit(&map->layout); }
