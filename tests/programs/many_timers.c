/* Has 40 timers, each with a function of its own, which runs in a thread. */
#include <mpi.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

static sem_t ticked;
static int sum;

#define FOUR(each, n) each(n, 0) each(n, 1) each(n, 2) each(n, 3)
#define TWENTY(each, a, b, c, d, e) FOUR(each, a) FOUR(each, b) FOUR(each, c) FOUR(each, d) FOUR(each, e)
#define ALL(each) TWENTY(each, 0, 1, 2, 3, 4) TWENTY(each, 5, 6, 7, 8, 9)
#define DEFINE(row, column)                                                                                                                \
  static void tick_##row##column(union sigval value) {                                                                                     \
    sum += value.sival_int == 4 * (row) + (column) ? value.sival_int : 0;                                                                  \
    sem_post(&ticked);                                                                                                                     \
  }
#define NAME(row, column) tick_##row##column,

ALL(DEFINE)

int main(int argc, char **argv) {
  static void (*const functions[])(union sigval) = {ALL(NAME)};
  MPI_Init(&argc, &argv);
  sem_init(&ticked, 0, 0);
  for (int i = 0; i < 40; i++) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = functions[i], .sigev_value.sival_int = i};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    sem_wait(&ticked);
    timer_delete(timer);
  }
  printf("sum %d\n", sum);
  MPI_Finalize();
}
