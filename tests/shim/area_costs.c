/* Finding an area costs little on average, however many lie within each other's bounds. */
#include "property.h"

#include "record/area.h"

enum { COLUMNS = 4000, KEPT = 2000, ROWS = 8, MATRIX = 1 << 20 };

static struct area *area_of_column(int64_t column, enum mpidbg_role role) {
  static const struct mpidbg_run cell = {0, sizeof(double), 0, 1, 0};
  struct footprint footprint;
  CHECK(footprint_init(&footprint, MATRIX + column * sizeof(double), ROWS, COLUMNS * sizeof(double), &cell, 1));
  return area_find(&footprint, 1, role, true);
}

/* As a loop does that has more columns than there are plans. */
PROPERTY(areas_that_come_and_go_are_not_compared_with_all_others) {
  enum { FINDS = 100000 };
  static struct area *kept[KEPT];
  enum mpidbg_role role = one_in(2);
  int64_t steps = 0;
  for (int i = 0; i < FINDS; i++) {
    area_drop(kept[i % KEPT]);
    kept[i % KEPT] = area_of_column(i % COLUMNS, role);
    steps += footprint_steps;
    CHECK(kept[i % KEPT] || i >= 500);
    CHECK(steps < FINDS * 500);
  }
  struct footprint elsewhere;
  footprint_set_dense(&elsewhere, 2 * MATRIX, sizeof(double));
  CHECK(area_is_apart(area_find(&elsewhere, 0, role, true)));
}
