/* Writes past heap blocks. A comment `NAME SIZE BYTE` marks a write, with the size of its block and the first byte past it that
 * is written. A dash stands for a byte that depends on libc or the compiler. `NAME_block` marks the allocation. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <malloc.h>
#include <omp.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

#include "gate.h"
#include "scenarios.h"

#define APART __attribute__((noinline, noclone))

static volatile size_t zero; /* keeps sizes from the compiler */

APART static void keep(void *block) { __asm__ volatile("" : : "r"(block) : "memory"); }

APART static void drop(void *block) {
  keep(block);
  free(block);
  keep(NULL);
}

APART static void whole_elements(void) {
  double *cells = malloc(zero + 512 * sizeof *cells); // whole_block
  cells[zero + 512] = 1;                              // whole 4096 4096
  drop(cells);
}

APART static void odd_elements(void) {
  volatile int *cells = calloc(zero + 9, sizeof *cells); // odd_block
  for (size_t i = 0; i <= zero + 9; i++)
    cells[i] = 0; // odd 36 36
  drop((void *)cells);
}

APART static void far_out(void) {
  char *bytes = malloc(zero + (64 << 20)); // far_block
  bytes[zero + (64 << 20) + 1000] = 1;     // far 67108864 67109864
  drop(bytes);
}

APART static void empty(void) {
  char *bytes = malloc(zero); // empty_block
  *bytes = 1;                 // empty 0 0
  drop(bytes);
}

APART static void string(void) {
  const char *volatile name = "temperature";
  char *copy = malloc(strlen(name)); // string_block
  strcpy(copy, name);                // string 11 11
  drop(copy);
}

APART static void copied(void) {
  static char source[100000];
  char *copy = malloc(zero + 50001);  // copied_block
  memcpy(copy, source, zero + 50002); // copied 50001 50001
  drop(copy);
}

APART static void cleared(void) {
  char *bytes = malloc(zero + 1024); // cleared_block
  keep(bytes);
  memset(bytes, 0, zero + 1100); // cleared 1024 -
  drop(bytes);
}

APART static void vector_loop(void) {
  size_t count = zero + 1024;
  float *cells = malloc((count - 1) * sizeof *cells); // vector_block
#pragma omp simd
  for (size_t i = 0; i < count; i++)
    cells[i] = 2; // vector 4092 4092
  drop(cells);
}

APART static void other_thread(void) {
  long *cells = malloc(zero + 101 * sizeof *cells); // thread_block
#pragma omp parallel for num_threads(2) schedule(static)
  for (size_t i = 0; i <= 101; i++)
    cells[i] = omp_get_thread_num(); // thread 808 808
  drop(cells);
}

APART static void aligned(void) {
  void *block = NULL;
  EXPECT(posix_memalign(&block, 4096, zero + 5000) == 0); // aligned_block
  ((char *)block)[zero + 5000] = 1;                       // aligned 5000 5000
  drop(block);
}

APART static void shrunk(void) {
  short *cells = malloc(zero + 100000);
  cells = realloc(cells, zero + 7 * sizeof *cells); // shrunk_block
  cells[zero + 7] = 1;                              // shrunk 14 14
  drop(cells);
}

APART static void by_the_kernel(void) {
  int fd = open("/dev/zero", O_RDONLY);
  char *bytes = malloc(zero + 96);            // kernel_block
  EXPECT(read(fd, bytes, zero + 100) == 100); // kernel 96 96
  drop(bytes);
  close(fd);
}

APART static void after_a_child(void) {
  EXPECT(system("true") == 0);
  char *bytes = malloc(zero + 3); // child_block
  bytes[zero + 3] = 1;            // child 3 3
  drop(bytes);
}

APART static void beside_a_buffer(void) {
  int in = 0, *cells = calloc(zero + 3, sizeof *cells); // beside_block
  MPI_Request request;
  MPI_Isend(cells, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  cells[zero + 2] = 1;
  cells[zero + 3] = 1; // beside 12 12
  MPI_Recv(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  drop(cells);
}

static void all_threads(void) {
  whole_elements(), odd_elements(), far_out(), empty(), string(), copied(), cleared(), vector_loop(), other_thread(), aligned();
  shrunk(), by_the_kernel(), after_a_child(), beside_a_buffer();
  puts("went on");
}

static void one_rank(void) {
  if (rank == size - 1)
    whole_elements();
  MPI_Barrier(WORLD);
  puts("went on");
}

static void one_element(void) { odd_elements(); }

/* Each size has a stack of its own, and so a finding. */
APART static void from_size(size_t bytes) {
  char *block = malloc(bytes);
  memset(block, 1, bytes);
  keep(block);
  block[bytes] = 0; // EACH
  drop(block);
  if (bytes)
    from_size(bytes - 1);
  keep(NULL);
}

static void each_size(void) { from_size(20); }

/* A third of the turns leave a block behind, a third free theirs, and a third call MPI. */
static void warmed_up(void) {
  void **list = NULL;
  for (long i = 0, turns = atol(getenv("TURNS")); i < turns; i += 3) {
    void **node = malloc(24);
    *node = list;
    list = node;
    drop(malloc(40));
    MPI_Barrier(WORLD);
  }
  keep(list);
  whole_elements(), odd_elements();
}

static void unfenced(void) {
  char *last = NULL;
  for (int i = 0; i < 20000; i++)
    keep(last = malloc(zero + 16 * (1 + i % 4))); // CROWDED
  last[zero + 64] = 1;                            // LAST
  drop(last);
}

static void by_a_message(void) {
  int count = 100000, *in = malloc(count * sizeof *in), *out = calloc(count + 4, sizeof *out);
  MPI_Request request;
  MPI_Irecv(in, count + 4, MPI_INT, other, 0, WORLD, &request); // RECEIVED
  MPI_Send(out, count + 4, MPI_INT, other, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  drop(in);
}

static void at_the_gate(void) {
  int *cells = calloc(zero + 3, sizeof *cells);
  say_ready();
  pass_gate("go");
  cells[zero + 2] = 1;
  MPI_Barrier(WORLD);
  whole_elements();
}

static void after_finalize(void) {
  MPI_Finalize();
  whole_elements();
  exit(0);
}

__attribute__((constructor)) static void before_init(void) {
  if (getenv("EARLY"))
    whole_elements();
}

SCENARIO_MAIN(SCENARIO(all_threads), SCENARIO(one_rank), SCENARIO(one_element), SCENARIO(each_size), SCENARIO(warmed_up),
              SCENARIO(unfenced), SCENARIO(by_a_message), SCENARIO(at_the_gate), SCENARIO(after_finalize))
