// Preloaded ahead of the shim, it spoils one of a program's own calls on rank 0, after that rank's
// millionth. SPOIL is `tag` for an MPI_Irecv, `type` for an MPI_Send, or `op` for an MPI_Allreduce.
// Built with -O2, each wrapper ends in a jump, so the call is still made from the program's line.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name)                                                                                                                         \
  ({                                                                                                                                       \
    static __typeof__(name) *next;                                                                                                         \
    next ? next : (next = dlsym(RTLD_NEXT, #name));                                                                                        \
  })

static long calls;

__attribute__((noinline)) static int is_due(const char *what) {
  static int is_done;
  int rank;
  if (calls <= 1000000 || is_done)
    return 0;
  const char *wanted = getenv("SPOIL");
  if (!wanted || strcmp(wanted, what) != 0)
    return 0;
  is_done = 1;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    fprintf(stderr, "spoiled call %ld\n", calls);
  return rank == 0;
}

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  calls++;
  if (count && type == MPI_DOUBLE && is_due("type"))
    type = MPI_LONG;
  return NEXT(MPI_Send)(buffer, count, type, to, tag, comm);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  calls++;
  if (op == MPI_SUM && type == MPI_DOUBLE && is_due("op"))
    op = MPI_MAX;
  return NEXT(MPI_Allreduce)(in, out, count, type, op, comm);
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request) {
  calls++;
  if (is_due("tag"))
    tag += 256;
  return NEXT(MPI_Irecv)(buffer, count, type, from, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  calls++;
  return NEXT(MPI_Wait)(request, status);
}
