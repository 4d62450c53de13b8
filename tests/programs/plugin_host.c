/* Correct, but for the scenarios that say otherwise. The arguments after the scenario are a library
 * built from plugin.c, and how to open it. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "gate.h"
#include "scenarios.h"

#include <dlfcn.h>

static const char *path, *how;

static void *load(void) {
  int flags = (strstr(how, "lazy") ? RTLD_LAZY : RTLD_NOW);
  flags |= strstr(how, "deep") ? RTLD_DEEPBIND : 0;
  void *library = strstr(how, "dlmopen") ? dlmopen(strstr(how, "apart") ? LM_ID_NEWLM : LM_ID_BASE, path, flags) : dlopen(path, flags);
  EXPECT(library != NULL);
  return library;
}

static void call(void *library, const char *name) { ((void (*)(void))dlsym(library, name))(); }

static void send_one(void) { MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD); }

static void receives(void) {
  void *library = load();
  rank ? send_one() : call(library, "receive");
  dlclose(library);
}

static void receives_as_it_loads(void) {
  setenv("RECEIVE_AT_LOAD", "1", 1);
  rank ? send_one() : (void)load();
}

/* Rank 0 waits in a call that the shim does not see. */
static void hangs_for_a_while(void) {
  void *library = load();
  say_ready();
  if (rank) {
    pass_gate("go");
    send_one();
  } else {
    call(library, "receive");
  }
  MPI_Barrier(WORLD);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)
static void completes(void) {
  void (*complete)(MPI_Request *) = (void (*)(MPI_Request *))dlsym(load(), "complete");
  for (int turn = 0; turn < 4; turn++) {
    int *values = calloc(2, sizeof *values);
    MPI_Request requests[2];
    MPI_Irecv(&values[0], 1, MPI_INT, other, 0, WORLD, &requests[0]);
    MPI_Isend(&values[1], 1, MPI_INT, other, 0, WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) {
      complete(&requests[i]);
      EXPECT(requests[i] == MPI_REQUEST_NULL);
      values[i]++;
    }
    free(values);
  }
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static void finalizes(void) {
  call(load(), "finish");
  exit(0);
}

static void looks_up_a_call(void) {
  __typeof__(&MPI_Recv) receive = (__typeof__(&MPI_Recv))dlsym(load(), "MPI_Recv");
  rank ? send_one() : (void)receive(&other, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void only_loads(void) { call(load(), "answer"); }

/* Wrong: nobody receives the message. */
static void loads_and_loses_a_message(void) {
  only_loads();
  if (rank)
    send_one();
}

int main(int argc, char **argv) {
  static const struct scenario scenarios[] = {
      SCENARIO(receives),  SCENARIO(receives_as_it_loads), SCENARIO(hangs_for_a_while), SCENARIO(completes),
      SCENARIO(finalizes), SCENARIO(looks_up_a_call),      SCENARIO(only_loads),        SCENARIO(loads_and_loses_a_message)};
  path = argv[2];
  how = argv[3];
  if (strstr(how, "early"))
    load();
  if (strcmp(argv[1], "whole_job") == 0) {
    call(load(), "whole_job");
    return 0;
  }
  return run_scenario(argc, argv, scenarios, sizeof scenarios / sizeof *scenarios);
}
