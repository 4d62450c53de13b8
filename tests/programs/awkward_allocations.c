/* Calls malloc() where taking a sample could do harm. Each block is large enough to be sampled. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "scenarios.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { LARGE = 1 << 20 };

static void *volatile kept;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_walking, has_asked, is_over;

static void allocate(void) {
  void *volatile block = malloc(LARGE);
  EXPECT(block != NULL);
  free(block);
}

__attribute__((constructor)) static void before_main(void) { kept = malloc(LARGE); }
__attribute__((destructor)) static void after_main(void) { kept = realloc(kept, 2 * LARGE); }

static void grow_and_fail(void) {
  static void *volatile block;
  volatile size_t bytes = 1L << 55;
  block = malloc(8 * LARGE); // COROUTINE
  EXPECT(block && !malloc(bytes));
}

static void *on_a_small_stack(void *unused) {
  enum { ROOM = 2048 };
  ucontext_t here, there;
  size_t page = getpagesize();
  grow_and_fail(); /* the allocator and the loader need more room the first time */
  char *guard = mmap(NULL, page + ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(guard, page, PROT_NONE);
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = ROOM};
  there.uc_link = &here;
  makecontext(&there, grow_and_fail, 0);
  swapcontext(&here, &there);
  return unused;
}

static void on_small_stacks(void) {
  pthread_t thread;
  on_a_small_stack(NULL);
  pthread_create(&thread, NULL, on_a_small_stack, NULL);
  pthread_join(thread, NULL);
}

static int wait_for_mutex(struct dl_phdr_info *object, size_t bytes, void *unused) {
  (void)object, (void)bytes, (void)unused;
  is_walking = true;
  pthread_mutex_lock(&mutex);
  allocate();
  pthread_mutex_unlock(&mutex);
  return 1;
}

static void *walk_libraries(void *unused) {
  EXPECT(dl_iterate_phdr(wait_for_mutex, NULL) == 1);
  return unused;
}

static void while_the_loader_waits_for_us(void) {
  pthread_t thread;
  pthread_mutex_lock(&mutex);
  pthread_create(&thread, NULL, walk_libraries, NULL);
  while (!is_walking)
    sched_yield();
  allocate();
  pthread_mutex_unlock(&mutex);
  pthread_join(thread, NULL);
}

/* One that fails is always unwound, so this thread is inside the shim for much of its time. */
static void *ask_too_much(void *unused) {
  for (volatile size_t bytes = 1L << 55; !is_over; has_asked = true)
    EXPECT(!malloc(bytes) && errno == ENOMEM);
  return unused;
}

static void beside_forks(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, ask_too_much, NULL);
  while (!has_asked)
    sched_yield();
  for (int i = 0, status; i < 10; i++) {
    if (fork() == 0) {
      free(kept);
      walk_libraries(NULL);
      _exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
  }
  is_over = true;
  pthread_join(thread, NULL);
  volatile size_t bytes = 1L << 55;
  EXPECT(!realloc(kept, bytes)); // REFUSED
}

static void handle(int number) {
  (void)number;
  allocate();
}

static void everywhere(void) {
  on_small_stacks();
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
  raise(SIGUSR1);
  while_the_loader_waits_for_us();
  beside_forks();
}

SCENARIO_MAIN(SCENARIO(everywhere))
