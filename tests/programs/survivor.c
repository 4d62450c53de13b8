/* Does all that a correct program may with the signals of faults, and prints what it sees. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf landing;
static char own_stack[1 << 16];
static volatile int is_on_own_stack;
static int *volatile nowhere;

static void jumps(int number) { siglongjmp(landing, number); }

static void returns(int number) {
  char here = (char)number;
  is_on_own_stack = (uintptr_t)&here - (uintptr_t)own_stack < sizeof own_stack;
}

static void ends(int number) { _exit(number == SIGTERM ? 0 : 1); }

static void handle(int number, void (*handler)(int)) {
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

static void needs_room(int number) {
  volatile char frame[3 << 19];
  sigset_t mask;
  for (size_t i = sizeof frame; i; i -= 1024)
    frame[i - 1] = 1;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  siglongjmp(landing, frame[1023] + sigismember(&mask, number));
}

static void fault_into_a_large_handler(void) {
  struct sigaction before;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = needs_room}, &before);
  switch (sigsetjmp(landing, 1)) {
  case 0:
    *nowhere = 1;
    break;
  case 2:
    puts("blocked in its handler");
    break;
  default:
    puts("open in its handler");
  }
  sigaction(SIGSEGV, &before, NULL);
}

static void allocate(void) {
  void *volatile block = malloc(1);
  free(block);
}

/* Before any constructor, as a library's would be before the shim's. */
static void prepare_for_forks(void) { pthread_atfork(allocate, allocate, allocate); }
__attribute__((used, section(".preinit_array"))) static void (*early)(void) = prepare_for_forks;

static void *show_signals(void *title) {
  struct sigaction action;
  stack_t stack;
  sigset_t mask;
  sigaction(SIGBUS, NULL, &action);
  sigaltstack(NULL, &stack);
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  printf("%s: default %d, stack %d, blocked %d\n", (const char *)title, action.sa_handler == SIG_DFL, stack.ss_flags,
         sigismember(&mask, SIGSEGV));
  return NULL;
}

static void block_everything_for_a_thread(void) {
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  pthread_create(&thread, NULL, show_signals, "thread");
  pthread_join(thread, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void start_children(void) {
  int status = 0;
  pid_t child = vfork(); // NOLINT
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL); // NOLINT(clang-analyzer-unix.Vfork): as Python's subprocess does
    _exit(0);
  }
  waitpid(child, &status, 0);
  if ((child = fork()) == 0)
    _exit(0);
  waitpid(child, &status, 0);
  signal(SIGFPE, SIG_IGN);
  printf("inherited %d\n", system("kill -FPE $$"));
}

static void use_all_of_each_block(void) {
  char *block = realloc(NULL, 10); // NOLINT
  memset(block, 1, malloc_usable_size(block));
  block = realloc(block, 100000); // NOLINT
  memset(block, 1, 100000);
  void *aligned = aligned_alloc(4096, 4096);
  volatile size_t impossible = SIZE_MAX - 8;
  printf("heap %d %d %d", (int)((uintptr_t)aligned % 4096), !malloc(impossible), !calloc(impossible, 2)); // NOLINT
  printf(" %d\n", !realloc(block, impossible) && errno == ENOMEM);                                        // NOLINT
  free(aligned);
}

int main(void) {
  show_signals("start");
  block_everything_for_a_thread();
  handle(SIGSEGV, jumps);
  start_children();
  for (volatile int i = 0; i < 3; i++)
    if (!sigsetjmp(landing, 1))
      *nowhere = 1;
  fault_into_a_large_handler();
  handle(SIGABRT, jumps);
  if (!sigsetjmp(landing, 1))
    abort();
  handle(SIGABRT, returns);
  raise(SIGABRT);
  sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
  raise(SIGABRT);
  printf("own stack %d\n", is_on_own_stack);
  fault_into_a_large_handler();
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  use_all_of_each_block();
  show_signals("end");
  if (!sigsetjmp(landing, 1))
    *nowhere = 1;
  fflush(stdout);
  handle(SIGTERM, ends);
  raise(SIGTERM);
}
