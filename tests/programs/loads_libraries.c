/* Leaks only in a library, which a suppression names. What the loader keeps is no leak. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *idle(void *nothing) { return nothing; }

int main(void) {
  void *library = dlopen("libz.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (!library || dlopen("no such library", RTLD_NOW))
    return 2;
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  pthread_join(thread, NULL);
  mprotect(NULL, 0, PROT_NONE);
  pclose(popen("true", "r"));
  puts(dlerror() ? "the error is kept" : "the error is lost");
  void *(*open_file)(const char *, const char *) = dlsym(library, "gzopen");
  for (int i = 0; i < 3; i++)
    open_file("/dev/null", "r");
  int is_started;
  MPI_Initialized(&is_started);
  return is_started;
}
