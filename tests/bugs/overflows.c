/* Each scenario overflows a stack of 8 MiB or less. */
#include "scenarios.h"
#include <alloca.h>
#include <pthread.h>
#include <sys/resource.h>

static volatile int cells = 3000000;

static __attribute__((noinline)) void use(volatile void *memory) {
  __asm__ volatile("" : : "r"(memory) : "memory");
  *(volatile char *)memory = 1;
}

static __attribute__((noinline)) void inner(void) {
  static double kept[1 << 22];
  double flux[700000]; // FLUX
  int small[4];
  use(kept), use(small), use(flux);
}

static __attribute__((noinline)) void outer(void) {
  double state[500000]; // STATE
  use(state);
  inner();
  use(state);
}

static void *start(void *unused) {
  inner();
  return unused;
}

static void limit(void) { setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20}); }

static void two_frames(void) { limit(), outer(); }

static void varying(void) {
  limit();
  double row[cells]; // ROW
  use(row);
}

static void allocated(void) {
  limit();
  double *work = alloca(cells * sizeof *work); // WORK
  use(work);
}

static void in_a_thread(void) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 5599000);
  pthread_attr_setguardsize(&small, 4 << 20); /* too much for the stack of one of MPI's threads to be reused */
  pthread_create(&thread, &small, start, NULL);
  pthread_join(thread, NULL);
}

SCENARIO_MAIN(SCENARIO(two_frames), SCENARIO(varying), SCENARIO(allocated), SCENARIO(in_a_thread))
