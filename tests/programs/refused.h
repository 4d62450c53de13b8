/* For programs that are linked to refusing_tool.c. */
#include <mpi.h>

#define SELF MPI_COMM_SELF
#define REFUSED(call) (refusing = 1, (call), refusing = 0)

extern int refusing;
