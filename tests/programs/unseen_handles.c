/* With arguments, it prints the size of the job as each of those libraries sees it. Without, it makes handles past the shim. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static void make_unseen(void) {
  Dl_info library;
  MPI_Info info;
  int keys;
  MPI_Info_create(&info);
  MPI_Info_free(&info);
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Wtime"), &library);
  int (*create)(MPI_Info *) = (int (*)(MPI_Info *))dlsym(dlopen(library.dli_fname, RTLD_NOW), "PMPI_Info_create");
  create(&info);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 100; i++)
    MPI_Info_get_nkeys(info, &keys);
  MPI_Info_free(&info);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i < argc; i++)
    printf("%d\n", ((int (*)(void))dlsym(dlopen(argv[i], RTLD_NOW | RTLD_LOCAL), "job_size_"))());
  if (argc == 1)
    make_unseen();
  return MPI_Finalize();
}
