/* Each line that is marked `finds` has a wrong argument. A word after the kind is a milder severity. */
#include "refused.h"
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#define ALONE static __attribute__((noinline)) void
#define WORLD MPI_COMM_WORLD

static int numbers[64], results[64], flag, rank;
static MPI_Request nothing[8];

ALONE one_status(void) {
  MPI_Status status;
  REFUSED(MPI_Waitall(2, nothing, &status)); // finds invalid-argument
}

ALONE helper(int count, MPI_Request *requests) {
  refusing = count > 4;
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE); // finds invalid-argument
  refusing = 0;
}

ALONE growing_count(void) {
  MPI_Request requests[4] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  for (int count = 1; count <= 5; count++)
    helper(count, requests);
}

ALONE other_memory(void) {
  static MPI_Status few[2];
  MPI_Status *pointers = malloc(4 * sizeof(MPI_Status *)), *unset = (MPI_Status *)0x10000;
  REFUSED(MPI_Testall(3, nothing, &flag, few));                          // finds invalid-argument
  REFUSED(MPI_Waitall(4, nothing, pointers));                            // finds invalid-argument
  REFUSED(MPI_Recv(results, 1, MPI_INT, MPI_PROC_NULL, 0, SELF, unset)); // finds invalid-argument
}

ALONE indices(void) {
  int done[2];
  REFUSED(MPI_Waitsome(8, nothing, &flag, done, MPI_STATUSES_IGNORE)); // finds invalid-argument warning
}

ALONE written_indices(void) {
  struct {
    int done[2];
    double beyond[4];
  } out;
  MPI_Request requests[4];
  for (int i = 0; i < 4; i++)
    MPI_Irecv(results + i, 1, MPI_INT, MPI_PROC_NULL, 0, SELF, &requests[i]);
  MPI_Waitsome(4, requests, &flag, out.done, MPI_STATUSES_IGNORE); // finds invalid-argument
}

ALONE attribute(void) {
  int limit;
  REFUSED(MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &limit, &flag)); // finds invalid-argument
}

ALONE name(void) {
  char host[16];
  REFUSED(MPI_Get_processor_name(host, &flag)); // finds invalid-argument note
}

ALONE packing(void) {
  char packed[32];
  int position = 0;
  float value;
  REFUSED(MPI_Pack(numbers, 1, MPI_INT, packed, 100, &position, SELF));     // finds invalid-argument warning
  REFUSED(MPI_Unpack(numbers, 64, &position, &value, 1, MPI_DOUBLE, SELF)); // finds invalid-argument
}

ALONE overflows(void) {
  size_t huge = 3000000000;
  char *mapped = mmap(NULL, huge + 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  int ones[2] = {1, 1}, starts[2] = {0, 1}, far[2] = {0, (int)huge}, long_ones[2] = {1, (int)huge};
  MPI_Datatype bytes[2] = {MPI_BYTE, MPI_BYTE};
  REFUSED(MPI_Send(mapped, (int)huge, MPI_BYTE, MPI_PROC_NULL, 0, SELF));                              // finds invalid-argument
  REFUSED(MPI_Alltoallv(mapped, long_ones, starts, MPI_BYTE, results, ones, starts, MPI_BYTE, WORLD)); // finds invalid-argument
  REFUSED(MPI_Type_vector(2, (int)huge, 1, MPI_BYTE, bytes));                                          // finds invalid-argument
  REFUSED(MPI_Type_create_hvector((int)huge, 1, -1000000, MPI_BYTE, bytes));                           // finds invalid-argument
  char *block = malloc(huge + 8);
  REFUSED(MPI_Alltoallw(numbers, ones, starts, bytes, block, ones, far, bytes, WORLD)); // finds invalid-argument
}

ALONE overlaps(void) {
  MPI_Datatype tight, strided, column, scattered;
  int twos[2] = {2, 2}, starts[2] = {0, 1}, apart[2] = {0, 2};
  MPI_Type_vector(4, 2, 1, MPI_INT, &tight);
  MPI_Type_vector(4, 1, 4, MPI_INT, &strided);
  MPI_Type_create_resized(strided, 0, sizeof(int), &column);
  MPI_Type_create_indexed_block(5, 1, (int[]){8, 0, 4, 12, 4}, MPI_INT, &scattered);
  MPI_Type_commit(&tight);
  MPI_Type_commit(&column);
  MPI_Type_commit(&scattered);
  REFUSED(MPI_Recv(results, 1, tight, 0, 0, SELF, MPI_STATUS_IGNORE));     // finds invalid-argument
  REFUSED(MPI_Recv(results, 1, scattered, 0, 0, SELF, MPI_STATUS_IGNORE)); // finds invalid-argument
  REFUSED(MPI_Recv(results, 4, column, 0, 0, SELF, MPI_STATUS_IGNORE));
  REFUSED(MPI_Recv(results, 5, column, 0, 0, SELF, MPI_STATUS_IGNORE));                         // finds invalid-argument
  REFUSED(MPI_Alltoallv(numbers, twos, apart, MPI_INT, results, twos, starts, MPI_INT, WORLD)); // finds invalid-argument
  REFUSED(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_INT, results, twos, starts, MPI_INT, WORLD));     // finds invalid-argument
}

ALONE tags(void) {
  int *limit;
  for (int tag = 32760; tag < 32780; tag++)
    MPI_Sendrecv(numbers, 1, MPI_INT, 0, tag, results, 1, MPI_INT, 0, tag, SELF, MPI_STATUS_IGNORE); // finds invalid-argument note
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &limit, &flag);
  MPI_Barrier(WORLD);
  MPI_Recv(results, 1, MPI_INT, 0, (int)(*limit + 1U), WORLD, MPI_STATUS_IGNORE); // finds invalid-argument
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  for (int i = 0; i < 8; i++)
    nothing[i] = MPI_REQUEST_NULL;
  one_status();
  growing_count();
  other_memory();
  indices();
  written_indices();
  attribute();
  name();
  packing();
  overflows();
  overlaps();
  tags();
  return MPI_Finalize();
}
