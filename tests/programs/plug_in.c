/* Built as a library too, which the program opens so that it goes past the shim's allocator. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

char *grow(char *block, int bytes) { return memset(realloc(block, bytes), 1, bytes); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  void *library = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND);
  char *(*its_grow)(char *, int) = dlsym(library, "grow");
  char *block = its_grow(malloc(8), 16);
  if (argc > 2)
    dlclose(library);
  MPI_Bcast(block, 16, MPI_CHAR, 0, MPI_COMM_WORLD);
  free(block);
  return MPI_Finalize();
}
