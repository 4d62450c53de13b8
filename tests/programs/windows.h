/* A window of ints on three ranks, and short ways to use it. Each call keeps the line of its user. */
#ifndef WINDOWS_H
#define WINDOWS_H

#include "scenarios.h"

enum { CELLS = 64 };

static MPI_Win window;
static int *cells, one = 1, results[CELLS];

#define PUT(target, cell) MPI_Put(&one, 1, MPI_INT, target, cell, 1, MPI_INT, window)
#define GET(target, cell) MPI_Get(results, 1, MPI_INT, target, cell, 1, MPI_INT, window)
#define ADD(target, cell, op) MPI_Accumulate(&one, 1, MPI_INT, target, cell, 1, MPI_INT, op, window)
#define FENCE() MPI_Win_fence(0, window)
#define FLUSH(target) MPI_Win_flush(target, window)
#define SEND(to) MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD)
#define RECEIVE(from) MPI_Recv(NULL, 0, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE)

static inline MPI_Group group_of(int count, const int *ranks) {
  MPI_Group all, some;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, count, ranks, &some);
  MPI_Group_free(&all);
  return some;
}

static inline void post_for(int count, const int *origins) {
  MPI_Group group = group_of(count, origins);
  MPI_Win_post(group, 0, window);
  MPI_Group_free(&group);
}

static inline void start_on(int target) {
  MPI_Group group = group_of(1, &target);
  MPI_Win_start(group, 0, window);
  MPI_Group_free(&group);
}

/* Every other int of eight. */
static inline MPI_Datatype comb(void) {
  MPI_Datatype type;
  MPI_Type_vector(4, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

enum mode { ACTIVE, LOCKED_ALL };

struct part {
  void (*run)(void);
  enum mode mode;
};

/* Each part gets a new window of zeros. */
static inline int run_parts(int argc, char **argv, const struct part *parts, size_t count) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  other = size - 1 - rank;
  EXPECT(size == 3);
  for (const struct part *part = parts; part < parts + count; part++) {
    MPI_Win_allocate(CELLS * sizeof *cells, sizeof *cells, MPI_INFO_NULL, WORLD, &cells, &window); // ALLOCATED
    memset(cells, 0, CELLS * sizeof *cells);
    MPI_Barrier(WORLD);
    if (part->mode == LOCKED_ALL)
      MPI_Win_lock_all(0, window);
    part->run();
    if (part->mode == LOCKED_ALL)
      MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
  }
  MPI_Finalize();
  return 0;
}

#define PARTS_MAIN(...)                                                                                                                    \
  int main(int argc, char **argv) {                                                                                                        \
    static const struct part parts[] = {__VA_ARGS__};                                                                                      \
    return run_parts(argc, argv, parts, sizeof parts / sizeof *parts);                                                                     \
  }

#endif
