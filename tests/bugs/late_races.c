/* Mistakes with windows that come after many puts, or before the job goes wrong in another way. */
#include "gate.h"
#include "windows.h"

enum { MILLION = 1000000, PRIME = 1000003 };

static void open_window(void) {
  MPI_Win_allocate((MPI_Aint)size * PRIME * sizeof *cells, sizeof *cells, MPI_INFO_NULL, WORLD, &cells, &window);
  MPI_Win_lock_all(0, window);
}

static void race(void) {
  MPI_Win_flush_all(window);
  MPI_Barrier(WORLD);
  PUT(0, 3); // RACE
  FLUSH(0);
}

static void close_window(void) {
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void after_regular_puts(void) {
  open_window();
  for (int i = 0; i < MILLION; i++) {
    PUT(other, rank * PRIME + i);
    if (i % 1000 == 999 || i > MILLION / 2)
      FLUSH(other);
  }
  race();
  close_window();
}

/* The ranks take turns with the same bytes, in no order that could be predicted. */
static void after_scattered_puts(void) {
  open_window();
  for (long i = 0; i < MILLION / 4; i++) {
    if (i / 1000 % size == rank)
      PUT(0, i % 1000 * (i % 1000) % PRIME);
    if (i % 1000 == 999) {
      FLUSH(0);
      MPI_Barrier(WORLD);
    }
  }
  race();
  close_window();
}

static void before_a_wait(void) {
  open_window();
  race();
  MPI_Barrier(WORLD);
  say_ready();
  pass_gate("go");
  close_window();
}

static void before_a_crash(void) {
  open_window();
  race();
  MPI_Barrier(WORLD);
  if (rank == 0)
    abort();
  close_window();
}

static void with_many_pending(void) {
  enum { PUTS = 1000 };
  int *values = calloc(PUTS, sizeof *values);
  open_window();
  for (int i = 0; i < PUTS; i++)
    MPI_Put(values + i, 1, MPI_INT, other, i, 1, MPI_INT, window); // PUTS
  for (int i = 0; i < PUTS; i++)
    PUT(other, PUTS + i);
  say_ready();
  pass_gate("go");
  values[PUTS / 2] = 1;
  FLUSH(other);
  for (int i = 0; i < PUTS; i++)
    MPI_Get(values + i, 1, MPI_INT, other, i, 1, MPI_INT, window);      // GETS
  MPI_Get(values + PUTS / 2, 1, MPI_INT, other, 0, 1, MPI_INT, window); // OVERLAP
  close_window();
  free(values);
}

static void result_in_the_window(void) {
  open_window();
  MPI_Get(cells + 1, 1, MPI_INT, other, 0, 1, MPI_INT, window); // FETCHED
  printf("%d\n", cells[1]);                                     // EARLY
  close_window();
}

SCENARIO_MAIN(SCENARIO(after_regular_puts), SCENARIO(after_scattered_puts), SCENARIO(before_a_wait), SCENARIO(before_a_crash),
              SCENARIO(with_many_pending), SCENARIO(result_in_the_window))
