/* Things that go on in the very page of a pending receive. All are correct, unless READ_IT
 * asks for a read of the buffer afterwards, which shows that it is still watched. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "scenarios.h"
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

static struct {
  char before[21];
  char inbox[22];
  char after[21];
  pthread_mutex_t mutex;
  struct stat status;
  atomic_int ticks;
  int pipe[2];
  int total;
  char outbox[1 << 17];
} __attribute__((aligned(4096))) page = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static MPI_Request request;

static void post(void) { MPI_Irecv(page.inbox, sizeof page.inbox, MPI_CHAR, other, 0, WORLD, &request); }

static void finish(void) {
  if (getenv("READ_IT"))
    putchar(*(volatile char *)&page.inbox[5]); // READ
  MPI_Send("a message of 22 bytes", 22, MPI_CHAR, other, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(strcmp(page.inbox, "a message of 22 bytes") == 0);
}

static void *count_under_mutex(void *unused) {
  for (int i = 0; i < 100; i++) {
    pthread_mutex_lock(&page.mutex);
    page.total++;
    sched_yield();
    pthread_mutex_unlock(&page.mutex);
  }
  return unused;
}

static void mutex(void) {
  pthread_t worker;
  post();
  pthread_create(&worker, NULL, count_under_mutex, NULL);
  count_under_mutex(NULL);
  pthread_join(worker, NULL);
  EXPECT(page.total == 200);
  finish();
}

static void *read_pipe(void *unused) {
  page.ticks = 1;
  EXPECT(read(page.pipe[0], page.after, 5) == 5);
  return unused;
}

static void blocked_read(void) {
  pthread_t worker;
  EXPECT(pipe(page.pipe) == 0);
  pthread_create(&worker, NULL, read_pipe, NULL);
  while (!page.ticks)
    sched_yield();
  MPI_Barrier(WORLD);
  post();
  EXPECT(write(page.pipe[1], "text", 5) == 5);
  pthread_join(worker, NULL);
  EXPECT(strcmp(page.after, "text") == 0);
  finish();
}

static void *work_with_signals_masked(void *unused) {
  sigset_t mask;
  sigfillset(&mask);
  pthread_sigmask(SIG_BLOCK, &mask, NULL);
  count_under_mutex(NULL);
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  EXPECT(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGTERM));
  return unused;
}

static void masked_worker(void) {
  pthread_t worker;
  post();
  pthread_create(&worker, NULL, work_with_signals_masked, NULL);
  pthread_join(worker, NULL);
  EXPECT(page.total == 100);
  finish();
}

static void openmp(void) {
  post();
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < 300; i++)
    page.ticks++;
  EXPECT(page.ticks == 300);
  finish();
}

static void tick(int number) {
  (void)number;
  page.ticks += write(page.pipe[1], page.after, 1) == 1;
}

static void timer_signals(void) {
  int local[4] = {0};
  MPI_Request on_the_stack;
  struct sigaction action = {.sa_handler = tick, .sa_flags = SA_RESTART};
  struct sigaction seen;
  EXPECT(pipe(page.pipe) == 0);
  sigfillset(&action.sa_mask);
  sigaction(SIGALRM, &action, NULL);
  sigaction(SIGALRM, NULL, &seen);
  EXPECT(seen.sa_handler == tick && !(seen.sa_flags & SA_ONSTACK));
  post();
  MPI_Irecv(local, 4, MPI_INT, other, 1, WORLD, &on_the_stack);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  for (int flag = 0; page.ticks < 80;) {
    MPI_Test(&on_the_stack, &flag, MPI_STATUS_IGNORE);
    if (page.ticks < 40) /* after that, ticks come at any point of the call */
      usleep(300);
  }
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  MPI_Cancel(&on_the_stack);
  MPI_Wait(&on_the_stack, MPI_STATUS_IGNORE);
  finish();
}

static sigjmp_buf recovery;

static void recover(int number) { siglongjmp(recovery, number); }

static void own_fault_handler(void) {
  static char own_stack[1 << 16];
  volatile char *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
  signal(SIGSEGV, recover);
  post();
  for (page.total = 0; page.total < 3; page.total++)
    if (!sigsetjmp(recovery, 1))
      EXPECT(*forbidden && 0);
  MPI_Barrier(WORLD);
  finish();
}

static void system_calls(void) {
  post();
  strcpy(page.after, "/proc/self");
  EXPECT(stat(page.after, &page.status) == 0 && S_ISDIR(page.status.st_mode));
  errno = EDOM;
  page.total++;
  EXPECT(errno == EDOM);
  EXPECT(system("exit 0") == 0);
  MPI_Barrier(WORLD);
  finish();
}

/* libc reads whole vectors around a string. */
static void strings(void) {
  post();
  for (int length = 0; length < 21; length++) {
    char *volatile strings[2] = {page.before + 20 - length, page.after};
    for (int i = 0; i < 2; i++) {
      memset(strings[i], 'x', length);
      strings[i][length] = 0;
      EXPECT((int)strlen(strings[i]) == length && !strchr(strings[i], 'y') && !memchr(strings[i], 'y', length));
    }
    EXPECT(strcmp(strings[0], strings[1]) == 0);
  }
  finish();
}

/* The peer copies the large message straight out of our memory. */
static void large_send(void) {
  static char copy[sizeof page.outbox];
  MPI_Request sending;
  memset(page.outbox, 7, sizeof page.outbox);
  post();
  MPI_Isend(page.outbox, sizeof page.outbox, MPI_CHAR, other, 1, WORLD, &sending);
  if (rank == 0)
    usleep(50000); /* it is correct either way, but only this way is it a test */
  MPI_Recv(copy, sizeof copy, MPI_CHAR, other, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&sending, MPI_STATUS_IGNORE);
  EXPECT(memcmp(copy, page.outbox, sizeof copy) == 0);
  finish();
}

/* An optimising compiler loads the value before it looks at the flag. */
static void value_used_if_done(void) {
  static int value;
  int sum = 0;
  MPI_Request pending;
  post();
  MPI_Irecv(&value, 1, MPI_INT, other, 1, WORLD, &pending);
  for (int round = 0, done = 0; !done; round++) {
    if (round == 5) {
      MPI_Barrier(WORLD);
      MPI_Send(&size, 1, MPI_INT, other, 1, WORLD);
    }
    MPI_Test(&pending, &done, MPI_STATUS_IGNORE);
    sum = done ? value : sum;
  }
  EXPECT(sum == size);
  finish();
}

static void gathered_write(void) {
  struct iovec parts[] = {{page.before, 5}, {page.after, 5}};
  EXPECT(pipe(page.pipe) == 0);
  post();
  EXPECT(writev(page.pipe[1], parts, 2) == 10 && readv(page.pipe[0], parts, 2) == 10);
  finish();
}

static __attribute__((noinline)) void double_real_parts(const double *restrict pairs, double *restrict out, int count) {
  for (int i = 0; i < count; i++)
    out[i] = 2 * pairs[2 * i];
}

/* Vectorised, the loop loads the imaginary parts too, and drops them. */
static void interleaved_loads(void) {
  static double pairs[128], out[64];
  MPI_Datatype parts;
  MPI_Request pending;
  MPI_Type_vector(64, 1, 2, MPI_DOUBLE, &parts);
  MPI_Type_commit(&parts);
  post();
  MPI_Irecv(pairs + 1, 1, parts, other, 1, WORLD, &pending);
  double_real_parts(pairs, out, 32 * size);
  MPI_Send(out, 64, MPI_DOUBLE, other, 1, WORLD);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  finish();
}

static void add_in_parallel(void *in, void *sums, int *count, MPI_Datatype *type) {
  (void)type;
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < *count; i++)
    ((int *)sums)[i] += ((int *)in)[i];
}

static void threads_in_a_reduction(void) {
  enum { COUNT = 1 << 16 };
  static int terms[COUNT], sums[COUNT];
  MPI_Op op;
  MPI_Request pending;
  MPI_Op_create(add_in_parallel, 1, &op);
  terms[COUNT / 2] = 1;
  MPI_Iallreduce(terms, sums, COUNT, MPI_INT, op, WORLD, &pending);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  EXPECT(sums[COUNT / 2] == size);
  post();
  finish();
}

static MPI_Request send_outbox(void) {
  MPI_Request sending;
  MPI_Isend(page.outbox, sizeof page.outbox, MPI_CHAR, other, 1, WORLD, &sending);
  return sending;
}

static void finish_outbox(MPI_Request *sending) {
  static char copy[sizeof page.outbox];
  MPI_Recv(copy, sizeof copy, MPI_CHAR, other, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(sending, MPI_STATUS_IGNORE);
  post();
  finish();
}

static void save_outbox(int number) { page.ticks += write(page.pipe[1], page.outbox + 8192, number) == number; }

/* The kernel closes all protection keys for a handler, however that was set. */
static void older_signal_calls(void) {
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  struct sigaction seen;
  EXPECT(pipe(page.pipe) == 0);
  MPI_Request sending = send_outbox();
  EXPECT(sysv_signal(SIGUSR2, save_outbox) == SIG_DFL && raise(SIGUSR2) == 0 && page.ticks == 1);
  EXPECT(siginterrupt(SIGUSR2, 1) == 0 && signal(SIGUSR2, save_outbox) == SIG_DFL);
  EXPECT(sigaction(SIGUSR2, NULL, &seen) == 0 && !(seen.sa_flags & SA_RESTART) && sigismember(&seen.sa_mask, SIGUSR2));
  EXPECT(sigignore(SIGUSR2) == 0 && raise(SIGUSR2) == 0 && page.ticks == 1);
  finish_outbox(&sending);
}

static void handler_set_unseen(void) {
  EXPECT(pipe(page.pipe) == 0 && sigset(SIGUSR2, save_outbox) == SIG_DFL);
  MPI_Request sending = send_outbox();
  EXPECT(raise(SIGUSR2) == 0 && page.ticks == 1);
  finish_outbox(&sending);
}

static void fresh_mapping_grows(void) {
  enum { PIECE = sizeof page.outbox };
  char *fresh = mmap(NULL, 8 * PIECE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  MPI_Request pending[2];
  for (int i = 0; i < 2; i++)
    MPI_Irecv(fresh + (1 + 4 * i) * PIECE, PIECE, MPI_CHAR, other, 1, WORLD, &pending[i]);
  for (int i = 0; i < 2; i++)
    MPI_Send(page.outbox, PIECE, MPI_CHAR, other, 1, WORLD);
  MPI_Waitall(2, pending, MPI_STATUSES_IGNORE);
  EXPECT(mremap(fresh, 8 * PIECE, 16 * PIECE, MREMAP_MAYMOVE) != MAP_FAILED);
  post();
  finish();
}

/* Vectorised, the loop loads every element, and then drops those that are not its own. */
static void masked_loop(void) {
  enum { COUNT = 4096, OWN = 48 };
  static double values[COUNT], kept[COUNT], out[COUNT];
  static int is_own[COUNT];
  MPI_Request pending;
  for (int i = 0; i < COUNT; i++)
    is_own[i] = i < OWN / 2 * size;
  MPI_Irecv(values + OWN, COUNT - OWN, MPI_DOUBLE, other, 1, WORLD, &pending);
  for (int i = 0; i < COUNT; i++)
    kept[i] = is_own[i] ? values[i] : 0;
  MPI_Send(out, COUNT - OWN, MPI_DOUBLE, other, 1, WORLD);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  EXPECT(kept[size] == 0);
  post();
  finish();
}

SCENARIO_MAIN(SCENARIO(masked_loop), SCENARIO(handler_set_unseen), SCENARIO(fresh_mapping_grows), SCENARIO(threads_in_a_reduction),
              SCENARIO(older_signal_calls), SCENARIO(gathered_write), SCENARIO(interleaved_loads), SCENARIO(mutex), SCENARIO(blocked_read),
              SCENARIO(masked_worker), SCENARIO(openmp), SCENARIO(timer_signals), SCENARIO(own_fault_handler), SCENARIO(system_calls),
              SCENARIO(strings), SCENARIO(large_send), SCENARIO(value_used_if_done))
