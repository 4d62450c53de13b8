/* Bugs that come after the job has done one thing a hundred thousand times. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenarios.h"

#define SELF MPI_COMM_SELF

enum { MANY = 100000, PAGE = 1 << 16, LARGE = 1 << 26 };

static void (*leaf)(void);

/* Each digit of `path` chooses a function, so each number makes a stack of its own. */
#define EACH(F, level)                                                                                                                     \
  F(level, 0) F(level, 1) F(level, 2) F(level, 3) F(level, 4) F(level, 5) F(level, 6) F(level, 7) F(level, 8) F(level, 9)
#define NAME(level, digit) step##level##digit,
#define STEP(level, digit)                                                                                                                 \
  static void step##level##digit(int path) { below##level[path % 10](path / 10); }
#define LEVEL(level, above) EACH(STEP, level) static void (*const above[])(int) = {EACH(NAME, level)};
#define BOTTOM(level, digit) bottom,

static void bottom(int path) {
  (void)path;
  leaf();
}

static void (*const below1[])(int) = {EACH(BOTTOM, 0)};
LEVEL(1, below2)
LEVEL(2, below3)
LEVEL(3, below4)
LEVEL(4, below5)
LEVEL(5, below6)
LEVEL(6, top)

static void from_many_stacks(void (*action)(void)) {
  int stacks = getenv("STACKS") ? (int)strtol(getenv("STACKS"), NULL, 10) : MANY;
  leaf = action;
  for (int path = 0; path < stacks; path++)
    top[path % 10](path / 10);
}

static void exchange(const int *out, int *in, int count) {
  MPI_Sendrecv(out, count, MPI_INT, 0, 0, in, count, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE); // EXCHANGE
}

static void exchange_locals(void) {
  int out = 1, in = 0;
  exchange(&out, &in, 1);
}

static void overwrite(int *out) {
  int in = 0;
  MPI_Request request;
  MPI_Isend(out, 1, MPI_INT, 0, 0, SELF, &request); // POSTED
  ++*out;
  MPI_Recv(&in, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void overwrite_static(void) {
  static int out;
  overwrite(&out); // CALLER
}

static void new_line(void) {
  from_many_stacks(exchange_locals);
  overwrite_static(); // NEW LINE
}

static void local_overrun(void) {
  static int in[8];
  int out[4] = {0};
  from_many_stacks(exchange_locals);
  exchange(out, in, 8); // TOO FEW
}

static void repeated_fault(void) {
  int *out = calloc(1, sizeof *out);
  MPI_Request request;
  from_many_stacks(overwrite_static);
  MPI_Isend(out, 1, MPI_INT, 0, 0, SELF, &request); // ANOTHER
  ++*out;
  MPI_Recv(&rank, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  free(out);
}

static int length = 1;

static void receive_with_less_room(void) {
  static const int out[3];
  int *in = malloc(2 * sizeof *in);
  MPI_Sendrecv(out, length, MPI_INT, 0, 0, in, 3, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE); // OVERSIZED
  free(in);
}

static void late_overflow(void) {
  from_many_stacks(receive_with_less_room);
  length = 3;
  receive_with_less_room();
}

static MPI_Request forgotten;

static void post(const int *out) { MPI_Isend(out, 1, MPI_INT, 0, 0, SELF, &forgotten); } // FORGOTTEN

static void walk(int leaves, const int *out) {
  if (leaves > 1) {
    walk(leaves / 2, out);
    walk(leaves - leaves / 2, out);
  } else if (out) {
    post(out);
  } else {
    exchange_locals();
  }
}

static void descend(int depth, const int *out) {
  if (depth)
    descend(depth - 1, out);
  else
    walk(1, out);
}

static void owner(void) {
  int out = 0;
  descend(10, &out);
}

static void recursion(void) {
  walk(MANY, NULL);
  owner(); // AFTER THE TREE
  MPI_Recv(&rank, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&forgotten, MPI_STATUS_IGNORE);
}

static char *map(void *address, size_t bytes) {
  return mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

/* All over the heap, and no two alike. A few stay protected. */
static char *protect_many(void) {
  enum { PAGES = 2000 };
  char *pages = aligned_alloc(PAGE, 2L * PAGES * PAGE);
  for (long i = 0; i < MANY + PAGES; i++)
    EXPECT(mprotect(&pages[2 * (i % PAGES) * PAGE], PAGE, i / PAGES % 2 ? PROT_READ | PROT_WRITE : PROT_NONE) == 0);
  return pages;
}

static void beside_guard_pages(void) { overwrite((int *)(protect_many() + PAGE)); }

static void unprotected_again(void) {
  char *pages = protect_many();
  mprotect(pages, PAGE, PROT_READ | PROT_WRITE);
  overwrite((int *)pages);
}

static void freed_while_protected(void) {
  protect_many();
  char *block = malloc(LARGE);
  size_t offset = 2L * PAGE - (size_t)block % PAGE;
  mprotect(block + offset, PAGE, PROT_NONE);
  free(block);
  block = malloc(LARGE);
  overwrite((int *)(block + offset));
  free(block);
}

static void unmapped_while_protected(void) {
  protect_many();
  char *page = map(NULL, PAGE);
  mprotect(page, PAGE, PROT_NONE);
  overwrite((int *)map(page, PAGE));
}

static void protected_in_flight(void) {
  enum { BYTES = 3 * PAGE };
  static char in[BYTES];
  char *out = memset(aligned_alloc(PAGE, BYTES), 1, BYTES);
  int protections[] = {PROT_READ, PROT_READ | PROT_WRITE | PROT_EXEC, PROT_NONE};
  for (int i = 0; i < 3; i++) {
    MPI_Request request;
    MPI_Isend(out + 1, BYTES - 1, MPI_CHAR, 0, 0, SELF, &request);
    MPI_Recv(in, BYTES, MPI_CHAR, 0, 0, SELF, MPI_STATUS_IGNORE);
    mprotect(out + PAGE, PAGE, protections[i]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void changed_and_protected(void) {
  int *out = memset(aligned_alloc(PAGE, PAGE), 1, PAGE);
  MPI_Request request;
  MPI_Isend(out, 1, MPI_INT, 0, 0, SELF, &request); // THEN PROTECTED
  MPI_Recv(&rank, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
  ++*out;
  mprotect(out, PAGE, PROT_READ);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *exchange_on_thread(void *unused) {
  exchange_locals();
  return unused;
}

static void *overwrite_on_thread(void *unused) {
  overwrite_static();
  return unused;
}

static void many_threads(void) {
  enum { THREADS = 5000 }; /* more than can live at once */
  for (int i = 0; i <= THREADS; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, i < THREADS ? exchange_on_thread : overwrite_on_thread, NULL);
    pthread_join(thread, NULL);
  }
}

static void call_library(const char *variable, int count) {
  void *library = dlopen(getenv(variable), RTLD_NOW);
  ((void (*)(int))dlsym(library, "send_table"))(count);
  dlclose(library);
}

/* The first moves about. The second then takes its place, and its very instructions. */
static void many_libraries(void) {
  enum { ROUNDS = 5000 };
  for (int round = 0; round <= ROUNDS; round++) {
    if (round < ROUNDS - 1)
      map(NULL, PAGE);
    call_library(round < ROUNDS ? "FIRST" : "SECOND", round < ROUNDS ? 4 : 8);
  }
}

SCENARIO_MAIN(SCENARIO(new_line), SCENARIO(local_overrun), SCENARIO(repeated_fault), SCENARIO(late_overflow), SCENARIO(recursion),
              SCENARIO(beside_guard_pages), SCENARIO(unprotected_again), SCENARIO(freed_while_protected),
              SCENARIO(unmapped_while_protected), SCENARIO(protected_in_flight), SCENARIO(changed_and_protected), SCENARIO(many_threads),
              SCENARIO(many_libraries))
