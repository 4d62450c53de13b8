/* Ranks whose threads all wait, and signal handlers that may or may not set them going again. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static sem_t woken;
static sigjmp_buf way_out;

static void catch (int number, void (*handler)(int)) { sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL); }

static void *receive(void *unused) {
  int order = 0;
  printf("ready\n");
  (void)fflush(stdout);
  MPI_Recv(&order, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  return unused;
}

static void post(int number) {
  (void)number;
  sem_post(&woken);
}

static void nothing(int number) { (void)number; }

static __attribute__((noinline)) void give_up(void) { siglongjmp(way_out, 1); }

static void jump(int number) {
  (void)number;
  give_up();
}

static void leave(int number) {
  (void)number;
  MPI_Finalize();
  _exit(0);
}

static void tick(int number) {
  (void)number;
  alarm(1);
}

static void serve_until(void (*wait)(int), int number) {
  pthread_t listener = 0;
  pthread_create(&listener, NULL, receive, NULL);
  wait(number);
  MPI_Send(&number, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  pthread_join(listener, NULL);
}

static void wait_for_post(int number) {
  (void)number;
  while (sem_wait(&woken) != 0)
    continue;
}

static sigset_t only(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

static void wait_for_signal(int number) {
  sigset_t set = only(number);
  sigwait(&set, &number);
}

int main(int argc, char **argv) {
  const char *how = argv[1];
  int number = (int)strtol(argv[2], NULL, 10);
  int level = 0;
  sigset_t set = only(number);
  sem_init(&woken, 0, 0);
  if (strcmp(how, "sigwait") == 0)
    pthread_sigmask(SIG_BLOCK, &set, NULL);
  if (strcmp(how, "caught_before_init") == 0)
    catch (number, post);
  /* With threads, MPICH holds a lock in the call that these leave. */
  int leaves = strcmp(how, "jump") == 0 || strcmp(how, "watchdog") == 0;
  MPI_Init_thread(&argc, &argv, leaves ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
  if (strcmp(how, "caught") == 0)
    catch (number, post);
  if (strcmp(how, "sigwait") == 0) {
    serve_until(wait_for_signal, number);
  } else if (strstr(how, "caught")) { /* or "uncaught" */
    serve_until(wait_for_post, number);
  } else if (strcmp(how, "jump") == 0) {
    catch (number, jump);
    if (sigsetjmp(way_out, 1) == 0)
      receive(NULL);
  } else if (strcmp(how, "watchdog") == 0) {
    catch (SIGALRM, leave);
    alarm(number);
    receive(NULL);
  } else if (strcmp(how, "heartbeat") == 0) {
    catch (SIGALRM, tick);
    alarm(1);
    receive(NULL);
  } else {
    catch (number, nothing);
#pragma omp parallel num_threads(3)
    (void)getpid();
    receive(NULL);
  }
  MPI_Finalize();
}
