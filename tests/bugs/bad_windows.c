/* Windows over memory that is not there. Nothing is written, so one job can run them all.
 * A comment gives the kind that leads with its line, the variant, and the marker of the finding's second line. */
#include <mpi.h>
#include <stdlib.h>

#define EXPOSE(base, bytes, window) MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, window)

static int table[10];

static __attribute__((noinline)) void over_a_local(MPI_Win *window) {
  int cells[10];
  EXPOSE(cells, sizeof cells, window); // finds buffer-scope plain returned
}

static __attribute__((noinline)) void too_small_a_local(void) {
  MPI_Win window;
  int cells[10], others[100];
  EXPOSE(cells, 11 * sizeof(int), &window); // finds buffer-overrun plain
  MPI_Win_free(&window);
  EXPOSE(others, sizeof others, &window);
  MPI_Win_free(&window);
}

/* Only a barrier tells a rank that the other has done with its memory. */
static void under_locks(int has_barrier) {
  MPI_Win window;
  int rank, value, *cells = calloc(100, sizeof(int));
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  EXPOSE(cells, 100 * sizeof(int), &window); // locked
  MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, window);
  MPI_Get(&value, 1, MPI_INT, 1 - rank, 396, 1, MPI_INT, window); // reaching
  MPI_Win_unlock(1 - rank, window);
  if (has_barrier) {
    MPI_Barrier(MPI_COMM_WORLD);
    free(cells); // finds buffer-free plain locked
    MPI_Win_free(&window);
    return;
  }
  int *volatile apart = cells; /* or the compiler would make the two calls one */
  free(apart);                 // finds buffer-free plain locked
  MPI_Win_free(&window);
  apart = NULL;
}

int main(int argc, char **argv) {
  MPI_Win window;
  MPI_Init(&argc, &argv);
  EXPOSE(table, sizeof table * sizeof(int), &window); // finds buffer-overrun plain
  MPI_Win_free(&window);
  too_small_a_local();
  over_a_local(&window);
  MPI_Win_free(&window); // returned

  int *volatile cells = malloc(1000);
  EXPOSE(cells, 1000 * sizeof(int), &window); // finds buffer-overrun plain
  MPI_Win_free(&window);
  EXPOSE(cells + 10, 100, &window); // inside
  free(cells);                      // finds buffer-free plain inside
  MPI_Win_free(&window);
  cells = malloc(100);
  EXPOSE(cells, 100, &window); // idle
  MPI_Win_fence(0, window);
  free(cells); // finds buffer-free plain idle
  MPI_Win_free(&window);
  cells = malloc(100000);
  free(cells);
  EXPOSE(cells, 100000, &window); // finds buffer-free plain
  MPI_Win_free(&window);

  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (int turn = 0; turn < 100000; turn++) {
    MPI_Alloc_mem(64, MPI_INFO_NULL, (void *)&cells);
    MPI_Win_attach(window, cells, 64); // attached
    if (turn < 99999)
      MPI_Win_detach(window, cells);
    MPI_Free_mem(cells); // finds buffer-free plain attached
  }
  MPI_Win_free(&window);

  under_locks(1);
  under_locks(0);

  /* MPICH ends the job here. */
  EXPOSE(NULL, 40, &window); // finds buffer-overrun null-buffer
  MPI_Win_free(&window);
  MPI_Finalize();
}
