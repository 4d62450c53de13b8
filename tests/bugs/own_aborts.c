/* Ways in which a rank ends inside an MPI call. Rank 1 goes first, and the others wait for it. */
#include "scenarios.h"

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

static MPI_Comm copy;

static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

static void within_mpi(MPI_Grequest_query_function *query) {
  MPI_Request request;
  if (rank == 1) {
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &(MPI_Status){0}); // within
  }
  MPI_Barrier(WORLD);
}

/* MPICH asserts that it never copies between ranges that overlap. */
static void assertion(void) {
  int all[9] = {0};
  MPI_Gather(all + 5, 4, MPI_INT, all, 4, MPI_INT, 1, WORLD); // asserts
  MPI_Barrier(WORLD);
}

static void send_to_nobody(MPI_Comm comm) {
#if MPI_VERSION >= 4
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_ABORT);
#endif
  MPI_Barrier(comm);
  if (rank == 1)
    MPI_Send(&rank, 1, MPI_INT, size, 0, comm); // refused
  MPI_Barrier(comm);
}

/* The rank asks the launcher to kill the job. */
static void abort_of_world(void) { send_to_nobody(WORLD); }

/* The rank tells the others to exit, which they do from inside their own calls. */
static void abort_of_copy(void) {
  MPI_Comm_dup(WORLD, &copy);
  send_to_nobody(copy);
}

static void programs_abort(void) {
  MPI_Comm_dup(WORLD, &copy);
  if (rank == 1)
    MPI_Abort(copy, 5); // aborts
  MPI_Barrier(copy);
}

/* The library is in the place of a transport. */
static void exit_of_plugin(void) { within_mpi(dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "give_up")); }

static int leave(void *state, MPI_Status *status) { exit(3); }
static void exit_of_callback(void) { within_mpi(leave); }

static int interrupt(void *state, MPI_Status *status) {
  signal(SIGTERM, _exit);
  return raise(SIGTERM);
}
static void exit_of_signal_handler(void) { within_mpi(interrupt); }

SCENARIO_MAIN(SCENARIO(assertion), SCENARIO(abort_of_world), SCENARIO(abort_of_copy), SCENARIO(programs_abort), SCENARIO(exit_of_plugin),
              SCENARIO(exit_of_callback), SCENARIO(exit_of_signal_handler))
