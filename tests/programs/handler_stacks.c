/* Prints on which stack each of its handlers runs, and what it is told of its stacks and actions. */
#include <errno.h>
#include <execinfo.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { OWN_BYTES = 1 << 20, NEAR = 1 << 16, PAGE = 4096 };

static _Thread_local uintptr_t callers_frame, own_stack;
static _Thread_local sigjmp_buf landing;
static _Thread_local char *closed_page;
static _Thread_local const char *place;
static _Thread_local int flags_seen, refusal, frames_seen, nested, jumps;

static __attribute__((noinline)) void use_room(void) {
  volatile char frame[1 << 19];
  for (size_t i = sizeof frame; i; i -= 1024)
    frame[i - 1] = 1;
}

static void count(int number) { nested += number == SIGUSR2; }

static void look(int number, siginfo_t *info, void *context) {
  uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  void *frames[64];
  stack_t stack;
  place = here - own_stack < OWN_BYTES ? "its own" : "another";
  place = callers_frame - here < NEAR ? "the thread's" : place;
  use_room();
  raise(SIGUSR2);
  sigaltstack(NULL, &stack);
  flags_seen = stack.ss_flags;
  refusal = sigaltstack(&stack, NULL) ? errno : 0;
  frames_seen = backtrace(frames, 64) > 4 && info->si_signo == number && (uintptr_t)context - here < NEAR;
  mprotect(closed_page, PAGE, PROT_READ | PROT_WRITE);
  if (jumps)
    siglongjmp(landing, 1);
}

/* The sum is in a register across the signal. */
static __attribute__((noinline)) double provoke(int number, double sum) {
  callers_frame = (uintptr_t)__builtin_frame_address(0);
  mprotect(closed_page, PAGE, PROT_NONE);
  if (number != SIGSEGV)
    raise(number);
  sum *= 1.5;
  *(volatile char *)closed_page = 1;
  return sum * 3;
}

static void try_signal(int number, int flags) {
  struct sigaction action = {.sa_sigaction = look, .sa_flags = flags | SA_SIGINFO | (int)SA_RESETHAND}, before, after;
  volatile double sum = 2;
  sigaddset(&action.sa_mask, SIGKILL);
  sigaction(number, &action, &before);
  sigaction(number, NULL, &action);
  if (!sigsetjmp(landing, 1))
    sum = provoke(number, sum);
  sigaction(number, &before, &after);
  printf("signal %d, flags %#x, mask %d: on %s stack, flags %d, refusal %d, frames %d, nested %d, sum %g; then %d %#x\n", number,
         (unsigned)action.sa_flags, sigismember(&action.sa_mask, SIGKILL), place, flags_seen, refusal, frames_seen, nested, sum,
         after.sa_handler == SIG_DFL, (unsigned)after.sa_flags);
}

static void try_all(void) {
  static const int numbers[] = {SIGSEGV, SIGFPE, SIGTERM, SIGUSR1};
  int message[3] = {0};
  for (int i = 0; i < 16; i++) {
    MPI_Request request;
    MPI_Irecv(message, 3, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    jumps = i & 8;
    try_signal(numbers[i % 4], i & 4 ? SA_ONSTACK : 0);
    MPI_Send(numbers, 3, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void *work(void *stack) {
  closed_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  try_all();
  own_stack = (uintptr_t)stack;
  printf("too small: %d\n", sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 16}, NULL));
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = OWN_BYTES}, NULL);
  try_all();
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  return NULL;
}

int main(int argc, char **argv) {
  char stack[OWN_BYTES]; /* above the frames that its handlers jump to */
  int provided;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count, .sa_flags = SA_ONSTACK}, NULL);
  work(stack);
  pthread_create(&thread, NULL, work, stack);
  pthread_join(thread, NULL);
  MPI_Finalize();
}
