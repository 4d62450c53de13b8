/* A library that the program `plugin_host` opens. With -DPLAIN it has nothing to do with MPI. */
#ifdef PLAIN
#include <dlfcn.h>
#include <stdlib.h>

int answer(void) { return 1; }

/* Leaves it to a library of its own. */
void receive(void) {
  const char *inner = getenv("INNER_PLUGIN");
  void *library = inner ? dlopen(inner, RTLD_LAZY | RTLD_DEEPBIND) : NULL;
  if (library)
    ((void (*)(void))dlsym(library, "receive"))();
}
#else
#include <mpi.h>
#include <stdlib.h>

int answer(void) { return 1; }

void receive(void) {
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void complete(MPI_Request *request) {
  MPI_Wait(request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
}

void finish(void) { MPI_Finalize(); }

void whole_job(void) {
  MPI_Init(NULL, NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

__attribute__((constructor)) static void at_load(void) {
  if (getenv("RECEIVE_AT_LOAD"))
    receive();
}
#endif
