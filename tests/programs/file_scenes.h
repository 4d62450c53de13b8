/* What the programs that write to files share. */
#ifndef FILE_SCENES_H
#define FILE_SCENES_H

#include "scenarios.h"

#define IGNORE MPI_STATUS_IGNORE

enum { SIDE = 40, CELLS = 1 << 16 };

static double own[CELLS];      /* differs between the ranks */
static double by_place[CELLS]; /* is equal on all */

static inline void fill(void) {
  for (int i = 0; i < CELLS; i++)
    own[i] = (by_place[i] = i) + (rank + 1) * CELLS;
}

static inline MPI_File open_file(MPI_Comm comm, const char *name) {
  MPI_File file;
  EXPECT(MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  return file;
}

/* The rank's half of a cube along that axis, and `extra` layers of the other's. The caller frees it. */
static inline MPI_Datatype half_of_cube(int axis, int extra) {
  int sizes[] = {SIDE, SIDE - 1, SIDE - 2}, parts[] = {SIDE - 8, SIDE - 7, SIDE - 6}, starts[] = {1, 2, 3};
  MPI_Datatype half;
  parts[axis] = 10 + (rank ? 0 : extra);
  starts[axis] += rank ? 10 : 0;
  MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_DOUBLE, &half);
  MPI_Type_commit(&half);
  return half;
}

static inline void view_every_other(MPI_File file, MPI_Offset displacement) {
  MPI_Datatype pair, tile;
  MPI_Type_contiguous(2, MPI_DOUBLE, &pair);
  MPI_Type_create_resized(pair, 0, 4 * sizeof(double), &tile);
  MPI_Type_commit(&tile);
  MPI_File_set_view(file, displacement, MPI_DOUBLE, tile, "native", MPI_INFO_NULL);
  MPI_Type_free(&tile);
  MPI_Type_free(&pair);
}

#endif
