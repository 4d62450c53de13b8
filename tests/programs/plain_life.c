/* No MPI, and nothing that an old libc lacks: threads, a fork, a library, and maybe a crash. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *allocate(void *crash) {
  if (crash)
    raise(SIGSEGV); // CRASH
  return malloc(100);
}

int main(int argc, char **argv) {
  pthread_t thread;
  void *block = NULL;
  pthread_create(&thread, NULL, allocate, argc > 1 ? argv : NULL);
  pthread_join(thread, &block);
  free(block);
  int status = 1;
  if (fork() == 0)
    _exit(execv("/bin/sh", (char *[]){"sh", "-c", "true", NULL}));
  wait(&status);
  printf("%d %s\n", status, dlsym(dlopen(NULL, RTLD_NOW), "mpidbg_state") ? "shim" : "native");
  return 0;
}
