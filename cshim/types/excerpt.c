#include "types/excerpt.h"

enum { CELL_BYTES = 8 };

/* A run with many blocks takes less of each. */
enum { WHOLE_BYTES = 256, WHOLE_BLOCK_BYTES = 32, DENSITY = 4, BLOCK_DENSITY = 2 };

/* A number from `first` to `last` is chosen if it is nearer to either than `density` times its
 * lowest bit. Returns the next after `number`, or last + 1. */
static int64_t next_chosen(int64_t number, struct range ends, int64_t density) {
  int64_t next = ends.high + 1, distance = MIN(number - ends.low, ends.high - number);
  /* Finer steps are taken only nearer to an end, and coarser ones can only lead further. */
  int64_t step =
      distance < 4 * density ? 1 : INT64_C(1) << (62 - __builtin_clzll(distance / density));
  for (;; step *= 2) {
    int64_t multiple = (number & -step) + step, last_stretch = ends.high - density * step;
    if (multiple - ends.low < density * step || multiple > last_stretch)
      return MIN(next, multiple);
    next = MIN(next, (last_stretch & -step) + step);
  }
}

/* The first piece of the present block that does not begin before `from`. */
static struct range piece_from(const struct excerpt *excerpt, int64_t from) {
  const struct mpidbg_run *run = &excerpt->run;
  int64_t low = run->offset + excerpt->block * run->stride, high = low + run->length;
  if (run->length <= (run->count == 1 ? WHOLE_BYTES : WHOLE_BLOCK_BYTES) || from >= high)
    return (struct range){MAX(low, from), high};
  struct range cells = {low / CELL_BYTES, (high - 1) / CELL_BYTES};
  int64_t cell = from <= low ? cells.low
                             : next_chosen((from - 1) / CELL_BYTES, cells,
                                           run->count == 1 ? DENSITY : BLOCK_DENSITY);
  return (struct range){MAX(low, cell * CELL_BYTES), MIN(high, (cell + 1) * CELL_BYTES)};
}

bool excerpt_next(struct excerpt *excerpt) {
  const struct mpidbg_run *run = &excerpt->run;
  excerpt->piece = piece_from(excerpt, excerpt->piece.high);
  if (excerpt->piece.low < excerpt->piece.high)
    return true;
  if (excerpt->block + 1 >= run->count)
    return false;
  int64_t first_row = run->offset / run->stride;
  struct range rows = {first_row, first_row + run->count - 1};
  excerpt->block = next_chosen(first_row + excerpt->block, rows, BLOCK_DENSITY) - first_row;
  excerpt->piece = piece_from(excerpt, 0);
  return true;
}

int64_t excerpt_bytes(struct mpidbg_run run) {
  int64_t bytes = 0;
  for (struct excerpt excerpt = excerpt_of(run); excerpt_next(&excerpt);)
    bytes += excerpt.piece.high - excerpt.piece.low;
  return bytes;
}
