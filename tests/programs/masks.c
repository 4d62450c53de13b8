/* Blocks the signals of faults in many ways, and prints the masks that it and its children see. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static char *const child[] = {"/bin/grep", "SigBlk", "/proc/self/status", NULL};
static char *const no_variables[] = {NULL};
static sigjmp_buf landing;
static sem_t ticked;
static int *volatile nowhere;
static volatile sig_atomic_t arrivals;

static unsigned long bits(const sigset_t *set) {
  uint64_t word;
  memcpy(&word, set, sizeof word);
  return word;
}

static void *show(void *title) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  printf("%s: %lx\n", (const char *)title, bits(&mask));
  return NULL;
}

static int show_and_fail(void *title) { return show(title) ? 0 : -7; }

static void arrives(int number) { arrivals += number == SIGFPE; }

static void shows(int number, siginfo_t *info, void *context) {
  printf("signal %d interrupted %lx\n", info->si_signo, bits(&((ucontext_t *)context)->uc_sigmask));
  show("handler");
  if (number == SIGSEGV)
    siglongjmp(landing, 1);
}

static void tick(union sigval value) {
  show(value.sival_ptr);
  sem_post(&ticked);
}

static void start_children(void) {
  pid_t pid;
  posix_spawn(&pid, child[0], NULL, NULL, child, no_variables);
  waitpid(pid, NULL, 0);
  if ((pid = fork()) == 0)
    _exit(execve(child[0], child, no_variables));
  waitpid(pid, NULL, 0);
  if ((pid = vfork()) == 0) { // NOLINT
    execle(child[0], child[0], child[1], child[2], NULL, no_variables);
    _exit(1);
  }
  waitpid(pid, NULL, 0);
  system("exec env -i /bin/grep SigBlk /proc/self/status");             // NOLINT
  pclose(popen("exec env -i /bin/grep SigBlk /proc/self/status", "w")); // NOLINT
}

static void with_mask(const sigset_t *mask) {
  sigset_t before;
  pthread_t thread;
  thrd_t standard;
  int result = thrd_error;
  sigprocmask(SIG_SETMASK, mask, &before);
  show("set");
  pthread_create(&thread, NULL, show, "thread");
  pthread_join(thread, NULL);
  if (thrd_create(&standard, show_and_fail, "C11 thread") == thrd_success)
    thrd_join(standard, &result);
  printf("result %d\n", result);
  start_children();
  raise(SIGUSR1);
  for (volatile int i = 0; i < 2 && !sigismember(mask, SIGSEGV); i++)
    if (!sigsetjmp(landing, 1))
      *nowhere = 1;
  show("still");
  sigprocmask(SIG_SETMASK, &before, NULL);
}

static void leave_pending(const sigset_t *one) {
  sigset_t pending, none;
  int number = 0;
  sigemptyset(&none);
  signal(SIGFPE, arrives);
  sigprocmask(SIG_BLOCK, one, NULL);
  raise(SIGFPE);
  sigpending(&pending);
  printf("pending %lx, arrived %d\n", bits(&pending), arrivals);
  sigwait(one, &number);
  raise(SIGFPE);
  sigsuspend(&none);
  raise(SIGFPE);
  show("suspended");
  sigprocmask(SIG_UNBLOCK, one, NULL);
  printf("took %d, arrived %d\n", number, arrivals);
}

static void jump_out_of_a_mask(const sigset_t *all) {
  if (!sigsetjmp(landing, 1)) {
    sigprocmask(SIG_BLOCK, all, NULL);
    siglongjmp(landing, 1);
  }
  if (!sigsetjmp(landing, 1))
    *nowhere = 1;
  show("jumped");
}

static void start_timer(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick, .sigev_value.sival_ptr = "timer"};
  sem_init(&ticked, 0, 0);
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  sem_wait(&ticked);
}

int main(int argc, char **argv) {
  struct sigaction action = {.sa_sigaction = shows, .sa_flags = SA_SIGINFO};
  sigset_t all, one, others;
  MPI_Init(&argc, &argv);
  setvbuf(stdout, NULL, _IONBF, 0);
  sigfillset(&all);
  sigemptyset(&one);
  sigaddset(&one, SIGFPE);
  sigfillset(&others);
  sigdelset(&others, SIGSEGV);
  sigaction(SIGSEGV, &action, NULL);
  action.sa_mask = all;
  sigaction(SIGUSR1, &action, NULL);
  with_mask(&all);
  with_mask(&one);
  with_mask(&others);
  leave_pending(&one);
  jump_out_of_a_mask(&all);
  start_timer();
  MPI_Finalize();
}
