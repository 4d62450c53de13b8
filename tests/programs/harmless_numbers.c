// Correct uses of NaNs, infinities, exceptions and unset memory. It prints what it computes.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "gate.h"
#include "scenarios.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CELLS = 64 };

static volatile double zero = 0, minus_one = -1, sink;

static void show(const char *name, double value) {
  if (rank == 0)
    printf("%s %.17g\n", name, value);
}

static double reduced(double mine, MPI_Op op) {
  MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_DOUBLE, op, WORLD);
  return mine;
}

static void exchange(void *buffer, int count, MPI_Datatype type) {
  MPI_Sendrecv_replace(buffer, count, type, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void constants(void) {
  double samples[] = {1, NAN, -NAN, nan("7"), INFINITY, -HUGE_VAL, strtod("nan", NULL), strtod("1e999", NULL)};
  exchange(samples, 8, MPI_DOUBLE);
  for (int i = 0; i < 8; i++)
    show("sample", samples[i] * 2 + (samples[i] < 3));
  show("least", reduced(rank ? INFINITY : 2, MPI_MIN));
  show("most", reduced(rank ? log(zero) : 2, MPI_MAX));
}

static void dropped(void) {
  double ratios[CELLS];
  for (int i = 0; i < CELLS; i++)
    ratios[i] = zero / (i % 3);
  for (int i = 0; i < CELLS; i++)
    ratios[i] = isnan(ratios[i]) ? 0 : ratios[i];
  exchange(ratios, CELLS, MPI_DOUBLE);
  show("guarded", reduced(fmax(sqrt(minus_one), 1) + 1 / (1 / zero) + exp(-1 / zero) + atan(1 / zero), MPI_SUM));
  double missing[2] = {NAN, INFINITY}; // after the operations that made their like
  exchange(missing, 2, MPI_DOUBLE);
}

static void bounds_beside_an_unused_infinity(void) {
  static double weights[CELLS];
  for (int i = 0; i < CELLS; i++)
    weights[i] = 1 / (i + zero);
  double bounds[2] = {-INFINITY, INFINITY};
  exchange(bounds, 2, MPI_DOUBLE);
  double huge = DBL_MAX * 2;
  exchange(&huge, 1, MPI_DOUBLE);
  show("failed", reduced(rank ? INFINITY : weights[1], MPI_MAX));
}

static void flags(void) {
  feclearexcept(FE_ALL_EXCEPT);
  sink = zero / zero;
  show("invalid", fetestexcept(FE_ALL_EXCEPT));
  sink = DBL_MAX * (2 + zero);
  show("overflow too", fetestexcept(FE_ALL_EXCEPT));
  fenv_t saved;
  feholdexcept(&saved);
  sink = 1 / zero;
  show("held", fetestexcept(FE_ALL_EXCEPT));
  feupdateenv(&saved);
  show("updated", fetestexcept(FE_ALL_EXCEPT));
  show("traps", fegetexcept());
}

static sigjmp_buf way_back;

static void on_exception(int number, siginfo_t *info, void *context) {
  (void)number, (void)context;
  siglongjmp(way_back, info->si_code);
}

static void own_traps(void) {
  sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = on_exception, .sa_flags = SA_SIGINFO}, NULL);
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_DIVBYZERO);
  int code = sigsetjmp(way_back, 1);
  if (!code) {
    sink = zero / zero;
    sink = 1 / zero;
  }
  show("caught", code);
  fedisableexcept(FE_DIVBYZERO);
  signal(SIGFPE, SIG_DFL);
  MPI_Barrier(WORLD);
}

static void on_alarm(int number) { siglongjmp(way_back, number); }

static void jumps_on_a_small_stack(void) {
  enum { BYTES = 8192 };
  static char memory[2 * BYTES];
  sigaltstack(&(stack_t){.ss_sp = memory + BYTES, .ss_size = BYTES}, NULL);
  signal(SIGALRM, on_alarm);
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = getpid()};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  for (volatile int turn = 0; turn < 50; turn++) {
    if (!sigsetjmp(way_back, 1))
      for (timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 500000}, NULL);;)
        sink = zero / zero;
    MPI_Barrier(WORLD);
  }
  timer_delete(timer);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  for (int i = 0; i < BYTES; i++)
    EXPECT(!memory[i]);
}

static void *divide_with_signals_blocked(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  sink = zero / zero;
  return unused;
}

static void divide_in_handler(int number) { sink = zero * number / zero; }

static void elsewhere(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, divide_with_signals_blocked, NULL);
  pthread_join(thread, NULL);
  signal(SIGUSR1, divide_in_handler);
  raise(SIGUSR1);
  int status = 0;
  if (!fork())
    _exit(isnan(zero / zero) ? 7 : 0);
  wait(&status);
  show("child", status);
}

static void spare_room(void) {
  struct record {
    char name[13];
    double value, spare;
  } *records = malloc(CELLS * sizeof *records);
  for (int i = 0; i < CELLS; i++) {
    strcpy(records[i].name, "ion");
    records[i].value = i;
  }
  exchange(records, CELLS * sizeof *records, MPI_BYTE);
  double *slots = malloc(CELLS * sizeof *slots), *results = malloc(CELLS * sizeof *results);
  slots[0] = records[5].value;
  exchange(slots, CELLS, MPI_DOUBLE);
  MPI_Allreduce(slots, results, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  MPI_Bcast(results, CELLS, MPI_DOUBLE, 0, WORLD);
  show("used slot", results[0]);
  int *own = malloc(sizeof *own), *total = malloc(sizeof *total);
  *own = 0x7f800001; // as the pattern may look
  MPI_Reduce(own, total, 1, MPI_INT, MPI_MAX, 0, WORLD);
  free(records), free(slots), free(results), free(own), free(total);
}

static void padded_operands(void) {
  long double *sums = malloc(2 * sizeof *sums);
  struct located {
    double value;
    int rank;
  } *best = malloc(2 * sizeof *best);
  for (int i = 0; i < 2; i++)
    sums[i] = best[i].value = best[i].rank = rank;
  MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, best, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
  show("padded", (double)sums[1] + best[1].rank);
  free(sums), free(best);
}

static void with_threads(void) {
  bounds_beside_an_unused_infinity();
  constants();
  dropped();
  flags();
  own_traps();
  jumps_on_a_small_stack();
  elsewhere();
  spare_room();
  padded_operands();
}

static void flood(void) {
  int count = 0;
  for (int turn = 0; turn < 20000000; turn++)
    count += isnan(zero / zero) != 0; // flood
  show("count", reduced(count, MPI_SUM));
}

static void at_the_gate(void) {
  say_ready();
  pass_gate("go");
  dropped();
  show("after", zero); // past the gate
}

SCENARIO_MAIN(SCENARIO(at_the_gate), SCENARIO(with_threads), SCENARIO(flood))
