/* A PMPI tool that passes calls on, or refuses them while `refusing` is set. So one job can make
 * many mistakes, each of which MPI itself would crash on. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>

typedef long word;

#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j
#define PASS(name, next)                                                                                                                   \
  int name(WORDS) { return refusing ? REFUSAL : ((int (*)(WORDS))(next))(a, b, c, d, e, f, g, h, i, j); }
#define C(name) PASS(MPI_##name, dlsym(RTLD_DEFAULT, "PMPI_" #name))
#define FORTRAN(name) PASS(mpi_##name##_, dlsym(RTLD_NEXT, "mpi_" #name "_"))

enum { REFUSAL = 1 }; /* MPI_ERR_BUFFER */

int refusing;

void refuse_(const int *flag) { refusing = *flag; }

// clang-format off
C(Allgatherv) C(Type_create_hvector) C(Type_vector)
C(Accumulate) C(Allreduce) C(Alltoallv) C(Alltoallw) C(Barrier) C(Bcast) C(Cart_coords) C(Comm_create) C(Comm_dup) C(Comm_free)
C(Comm_get_attr) C(Comm_group) C(Comm_rank) C(File_close) C(File_get_size) C(File_open) C(File_set_view) C(Gatherv)
C(Get_processor_name) C(Group_free) C(Group_size) C(Group_translate_ranks) C(Info_free) C(Info_set) C(Irecv) C(Op_free) C(Pack)
C(Put) C(Recv) C(Request_free) C(Send) C(Start) C(Startall) C(Testall) C(Type_commit) C(Type_create_struct) C(Type_free)
C(Type_get_contents) C(Type_size) C(Unpack) C(Waitall) C(Waitany) C(Waitsome) C(Win_fence) C(Win_free)
FORTRAN(allreduce) FORTRAN(barrier) FORTRAN(bcast) FORTRAN(comm_get_attr) FORTRAN(comm_rank) FORTRAN(comm_size) FORTRAN(finalize)
FORTRAN(get_address) FORTRAN(get_processor_name) FORTRAN(irecv) FORTRAN(recv) FORTRAN(send) FORTRAN(wait) FORTRAN(waitall) FORTRAN(waitsome)
