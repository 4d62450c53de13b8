/* Each scenario looks stuck until the test opens the gate, and then ends properly. */
#include "gate.h"
#include "scenarios.h"
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

static int value;

static void receive(void) { MPI_Recv(&value, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); } // RECEIVE

static void send(void) { MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD); }

static void linger(void) {
  say_ready();
  pass_gate("go"); // LINGER
}

static void computing(void) {
  if (rank)
    linger();
  (rank ? send : receive)();
}

static void polling(void) {
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, other, 0, WORLD, &request);
  say_ready();
  for (int done = 0; !done && access("go", F_OK) != 0;)
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  send();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *send_later(void *unused) {
  linger();
  send();
  return unused;
}

static void sending_thread(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, send_later, NULL);
  receive();
  pthread_join(worker, NULL);
}

static void slow_sum(void *in, void *inout, int *count, MPI_Datatype *type) {
  (void)in, (void)inout, (void)count, (void)type;
  linger();
}

static void slow_operation(void) {
  MPI_Op op;
  MPI_Op_create(slow_sum, 1, &op);
  MPI_Allreduce(&rank, &value, 1, MPI_INT, op, WORLD);
  MPI_Op_free(&op);
}

static int send_on_delete(MPI_Comm comm, int key, void *attribute, void *extra) {
  (void)comm, (void)key, (void)attribute, (void)extra;
  send_later(NULL);
  return MPI_SUCCESS;
}

static void with_callback(MPI_Comm comm) {
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_on_delete, &key, NULL);
  if (rank)
    MPI_Comm_set_attr(comm, key, NULL);
  else
    receive();
}

static void callback_in_finalize(void) { with_callback(MPI_COMM_SELF); }

static void callback_in_free(void) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_SELF, &copy);
  with_callback(copy);
  MPI_Comm_free(&copy);
}

static char *guarded_page;

static void linger_in_handler(int number) {
  (void)number;
  linger();
  mprotect(guarded_page, 4096, PROT_READ | PROT_WRITE);
}

/* Both ranks are inside MPI, and the message is on its way, for as long as the handler takes. */
static void long_transfer(void) {
  static char message[1 << 22];
  if (rank == 0) {
    MPI_Ssend(message, sizeof message, MPI_CHAR, 1, 0, WORLD);
    return;
  }
  /* Its first page faults when MPI copies into it. */
  char *target = mmap(NULL, sizeof message, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  guarded_page = target;
  mprotect(target, 4096, PROT_NONE);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = linger_in_handler}, NULL);
  MPI_Recv(target, sizeof message, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* The test stops rank 1 in its receive. Rank 0 then sends more than MPI can buffer meanwhile. */
static void stopped_rank(void) {
  static int burst[64];
  int last = 100000;
  if (rank == 0)
    linger();
  for (int i = 0; i <= last; i++)
    if (rank)
      MPI_Recv(burst, 64, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    else
      MPI_Send(burst, 64, MPI_INT, 1, 0, WORLD);
  (rank ? send : receive)();
}

static void spawned_peer(void) {
  MPI_Comm link;
  char program[4096] = "";
  MPI_Comm_get_parent(&link);
  if (link != MPI_COMM_NULL) {
    linger();
    MPI_Send(&value, 1, MPI_INT, 0, 0, link);
  } else {
    EXPECT(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    MPI_Comm_spawn(program, (char *[]){"spawned_peer", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE);
    if (rank == 0)
      MPI_Recv(&value, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
  }
  MPI_Comm_disconnect(&link);
}

static sem_t alarmed;

static void wake_if_open(int number) {
  (void)number;
  if (access("go", F_OK) == 0)
    sem_post(&alarmed);
}

static void *send_when_woken(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  sem_wait(&alarmed);
  send();
  return unused;
}

static void thread_woken_by_a_signal(void) {
  pthread_t worker;
  sem_init(&alarmed, 0, 0);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake_if_open, .sa_flags = SA_RESTART}, NULL);
  pthread_create(&worker, NULL, send_when_woken, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
  say_ready();
  receive();
  pthread_join(worker, NULL);
}

static jmp_buf recovery;

static void linger_and_jump(MPI_Comm *comm, int *code, ...) {
  (void)comm, (void)code;
  linger();
  longjmp(recovery, 1);
}

static void error_handler_that_jumps(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(linger_and_jump, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  if (rank && !setjmp(recovery))
    MPI_Ssend(&value, -1, MPI_INT, other, 7, WORLD);
  (rank ? send : receive)();
}

/* Its pending receive is too short for the next message by count, but is not for that one. */
static void receives_out_of_turn(void) {
  int heads[2] = {0}, body[100] = {0};
  MPI_Request requests[2];
  MPI_Message message;
  if (rank == 1) {
    MPI_Send(heads, 1, MPI_INT, 0, 1, WORLD);
    MPI_Send(body, 100, MPI_INT, 0, 1, WORLD);
    MPI_Send(body, 100, MPI_INT, 0, 2, WORLD);
    MPI_Send(heads, 1, MPI_INT, 0, 2, WORLD);
    say_ready();
    pass_gate("go");
    MPI_Barrier(WORLD);
    return;
  }
  MPI_Irecv(&heads[0], 1, MPI_INT, 1, 1, WORLD, &requests[0]);
  MPI_Recv(body, 100, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Mprobe(1, 2, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Irecv(&heads[1], 1, MPI_INT, 1, 2, WORLD, &requests[1]);
  MPI_Barrier(WORLD);
  MPI_Mrecv(body, 100, MPI_INT, &message, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

SCENARIO_MAIN(SCENARIO(receives_out_of_turn), SCENARIO(thread_woken_by_a_signal), SCENARIO(error_handler_that_jumps), SCENARIO(computing),
              SCENARIO(polling), SCENARIO(sending_thread), SCENARIO(slow_operation), SCENARIO(callback_in_finalize),
              SCENARIO(callback_in_free), SCENARIO(long_transfer), SCENARIO(stopped_rank), SCENARIO(spawned_peer))
