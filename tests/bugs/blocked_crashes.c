/* Each scenario crashes the last rank, in a thread that has the signal blocked. */
#include "scenarios.h"
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static int *volatile nowhere;

static void crash(void) {
  if (rank == size - 1)
    *nowhere = 1; // BUG
}

static void tick(union sigval unused) { crash(); }
static void on_signal(int number) { crash(); }
static void never_runs(int number) { _exit(0); }

static void *work(void *unused) {
  crash();
  return unused;
}

static void timer(void) {
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick}, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  for (;;)
    pause();
}

static void worker(void) {
  sigset_t all;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
}

static void handler(void) {
  struct sigaction action = {.sa_handler = on_signal};
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}

static void only_that_signal(void) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, SIGSEGV);
  signal(SIGSEGV, never_runs);
  sigprocmask(SIG_BLOCK, &one, NULL);
  crash();
}

SCENARIO_MAIN(SCENARIO(timer), SCENARIO(worker), SCENARIO(handler), SCENARIO(only_that_signal))
