/* Each scenario crashes the last rank. The comment on its guilty line gives the signal and the words of the diagnosis. */
#include "scenarios.h"
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct node {
  char name[8];
  struct node *next;
  int value;
};

static int *volatile nowhere;

static int is_last(void) { return rank == size - 1; }

static void others_wait(void) { MPI_Barrier(WORLD); } // WAIT

static void null_pointer(void) {
  int *cell = nowhere, step = 17;
  if (is_last())
    cell[2] = step; // null_pointer SIGSEGV null pointer
}

static void null_array(void) {
  int *cells = nowhere;
  if (is_last())
    cells[100000] = 1; // null_array SIGSEGV null pointer
}

static void leaves_abruptly(void) {
  if (is_last())
    _exit(0);
}

static void child_crashes(void) {
  system("sh -c 'kill -SEGV $$'");
  MPI_Barrier(WORLD);
  MPI_Finalize();
  exit(3);
}

static void null_in_libc(void) {
  if (is_last())
    rank = (int)strlen((char *)nowhere); // null_in_libc SIGSEGV null pointer
}

static void all_at_once(void) {
  MPI_Barrier(WORLD);
  *nowhere = 1; // ALL
}

static void huge_frame(void) {
  volatile double grid[4 << 20];
  grid[0] = 1; // large_array SIGSEGV stack overflow
}

static void large_array(void) {
  setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});
  if (is_last())
    huge_frame();
}

// clang-format off
static int descend(int depth) { volatile char room[200] = {1}; return descend(depth + 1) + room[0]; } // thread_recursion SIGSEGV stack overflow

static void *descend_unheard(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  descend(0);
  return unused;
}

static void thread_recursion(void) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  if (is_last() && pthread_create(&thread, &small, descend_unheard, NULL) == 0)
    pthread_join(thread, NULL);
}

static void broken_heap(void) {
  char *blocks[64];
  for (int i = 0; i < 64; i++)
    blocks[i] = malloc(5000);
  if (is_last()) {
    memset(blocks[40], 'x', 5100 + rank);
    free(blocks[40]); // broken_heap SIGABRT heap corruption
  }
}

static void null_function(void) {
  void (*volatile step)(void) = NULL;
  if (is_last())
    step(); // null_function SIGSEGV jump through a null pointer
}

static void text_for_pointer(void) {
  struct node node = {0};
  if (is_last()) {
    memcpy(&node, "results/5_0/", 12 + rank - rank);
    rank = node.next->value; // text_for_pointer SIGSEGV pointer overwritten with text
  }
}

static void long_text_for_pointer(void) {
  struct node node = {0};
  if (is_last()) {
    memcpy(&node, "results/step_100", 16 + rank - rank);
    rank = node.next->value; // long_text_for_pointer SIGSEGV pointer overwritten with text
  }
}

static void buffer_too_short(void) {
  char *pages = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Request request;
  mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
  MPI_Irecv(pages + (1 << 16) - 8, 16, MPI_CHAR, rank, 0, WORLD, &request); // POSTED
  // MPICH 5 delivers the message only in the wait.
  if (is_last())
    MPI_Send("sixteen letters.", 16, MPI_CHAR, rank, 0, WORLD), MPI_Wait(&request, MPI_STATUS_IGNORE); // buffer_too_short SIGSEGV bad address inside a buffer
}

static void failed_assertion(void) {
  assert(!is_last()); // failed_assertion SIGABRT failed assertion
}

static void short_file(void) {
  int fd = open("empty", O_RDWR | O_CREAT, 0600);
  char *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
  if (is_last())
    rank = *page; // short_file SIGBUS mapped file has no such page
}

static void constant(void) {
  char *volatile text = "fixed";
  if (is_last())
    *text = 'F'; // constant SIGSEGV write to read-only memory
}

static void raises_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void aborts(int number) { abort(); }
static void exits(int number) { exit(3); }
static void exits_at_once(int number) { _exit(3); }
static void aborts_the_job(int number) { MPI_Abort(WORLD, 59); }
static void returns(int number) {}

static void fault_with(void (*handler)(int)) {
  if (getenv("OWN_STACK")) /* as UCX has */
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 14), .ss_size = 1 << 14}, NULL);
  signal(SIGSEGV, handler);
  if (is_last())
    nowhere[5] = 1; // HANDLED
}

static void handler_raises_again(void) { fault_with(raises_again); }
static void handler_aborts(void) { fault_with(aborts); }
static void handler_exits(void) { fault_with(exits); }
static void handler_exits_at_once(void) { fault_with(exits_at_once); }
static void faults_too(int number) { nowhere[number] = 1; }
static void finalizes(int number) { exit(MPI_Finalize() + number); }
static void handler_finalizes(void) { fault_with(finalizes); }
static void handler_faults_too(void) { fault_with(faults_too); }
static void handler_aborts_the_job(void) { fault_with(aborts_the_job); }

static void handler_of_abort_returns(void) {
  signal(SIGABRT, returns);
  if (is_last())
    abort(); // handler_of_abort_returns SIGABRT abort
}

static void without_descriptors(void) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200});
  while (is_last() && open("/dev/null", O_RDONLY) >= 0)
    ;
  if (is_last())
    *nowhere = 1; // without_descriptors SIGSEGV null pointer
}

static void past_mpis_block(void) {
  char *block;
  MPI_Alloc_mem(100, MPI_INFO_NULL, &block); // ALLOC_MEM
  memset(block, 0, 140);
}

static void after_finalize(void) {
  MPI_Finalize();
  if (is_last())
    *nowhere = 1; // after_finalize SIGSEGV null pointer
  exit(0);
}

int main(int argc, char **argv) {
  static const struct scenario scenarios[] = {
      SCENARIO(null_pointer), SCENARIO(null_array), SCENARIO(leaves_abruptly), SCENARIO(child_crashes), SCENARIO(handler_finalizes), SCENARIO(handler_faults_too), SCENARIO(null_in_libc), SCENARIO(all_at_once), SCENARIO(large_array), SCENARIO(thread_recursion),
      SCENARIO(broken_heap), SCENARIO(null_function), SCENARIO(text_for_pointer), SCENARIO(long_text_for_pointer),
      SCENARIO(buffer_too_short), SCENARIO(failed_assertion), SCENARIO(short_file), SCENARIO(constant), SCENARIO(handler_raises_again),
      SCENARIO(handler_aborts), SCENARIO(handler_exits), SCENARIO(handler_exits_at_once), SCENARIO(handler_aborts_the_job),
      SCENARIO(handler_of_abort_returns), SCENARIO(without_descriptors), SCENARIO(past_mpis_block), SCENARIO(after_finalize)};
  const char *number = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
  if (strcmp(argv[1], "before_init") == 0 && atoi(number) == 1)
    *nowhere = 1; // before_init SIGSEGV null pointer
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  MPI_Barrier(WORLD);
  for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
    if (strcmp(scenarios[i].name, argv[1]) == 0)
      scenarios[i].run();
  others_wait();
  MPI_Finalize();
}
