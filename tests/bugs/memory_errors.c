/* What memcheck finds in an MPI program, all in one run, since MPI is slow to start under valgrind. */
#include "scenarios.h"

static void swap(const int *out, int *in, int count) {
  MPI_Sendrecv(out, count, MPI_INT, other, 0, in, count, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); // swapped
}

static void write_past_end(void) {
  int *cells = malloc(4 * sizeof *cells); // allocated cells
  for (int i = 0; i < 6; i++)
    cells[i] = i; // wrote cells
  free(cells);
}

static void send_unset(void) {
  int *edge = malloc(4 * sizeof *edge), halo[4]; // allocated edge
  edge[0] = rank;
  swap(edge, halo, 4); // sent edge
  free(edge);
}

static void send_freed(void) {
  int *total = calloc(1, sizeof *total), sum = 0;         // allocated total
  free(total);                                            // freed total
  MPI_Allreduce(total, &sum, 1, MPI_INT, MPI_SUM, WORLD); // sent total
}

static void branch_on_unset(void) {
  int *flag = malloc(sizeof *flag); // allocated flag
  if (rank == 1 && *flag == 12345)  // tested flag
    puts("by chance");
  free(flag);
}

static void lose_block(void) {
  char *volatile name = malloc(100 + rank); // lost name
  name[0] = 0;
  name = NULL;
}

static void survivable(void) {
  write_past_end();
  send_unset();
  printf("rank %d is half way", rank); // with no end of line, so that valgrind's next line follows it
  fflush(stdout);
  send_freed();
  branch_on_unset();
  lose_block();
}

static void null_callback(void) {
  void (*volatile callback)(void) = NULL;
  callback(); // called nothing
}

SCENARIO_MAIN(SCENARIO(survivable), SCENARIO(null_callback))
