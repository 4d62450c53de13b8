// ranks=2 expect=clean
/* A handled SIGSEGV, fork() and system(), all with a receive pending. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
static char *lazy;
static volatile sig_atomic_t faults;
static void commit_page(int sig, siginfo_t *si, void *ctx) {
  (void)sig, (void)ctx;
  if ((char *)si->si_addr != lazy)
    _exit(70); /* not this program's fault to handle */
  faults++;
  mprotect(lazy, 4096, PROT_READ | PROT_WRITE);
}
int main(int argc, char **argv) {
  int rank, st, bad = 0;
  static int in, out = 12;
  MPI_Request rq;
  struct sigaction sa = {.sa_sigaction = commit_page, .sa_flags = SA_SIGINFO};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  lazy = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &sa, NULL);
  MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &rq);
  *(volatile char *)lazy = 1;
  pid_t child = fork();
  if (child == 0) {
    in = 5;
    _exit(0);
  } /* the child's own copy */
  bad += waitpid(child, &st, 0) != child || st != 0;
  bad += system("exit 0") != 0;
  MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&rq, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return bad + (faults != 1) + (in != 12);
}
