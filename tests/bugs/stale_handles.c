/* Each line that is marked `finds` uses a handle that it must not. The words after the kind are the marks of the lines that the finding
 * names too. */
#include "refused.h"
#include <stdio.h>
#include <sys/resource.h>

static int numbers[64], results[64], size;

static void add(void *in, void *out, int *count, MPI_Datatype *type) {}

static void communicators(void) {
  MPI_Comm comm, copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm); // comm_made
  copy = comm;
  for (int turn = 0; turn < 8; turn++) {
    refusing = turn == 7;
    MPI_Bcast(numbers, 1, MPI_INT, 0, copy); // finds invalid-handle comm_freed comm_made
    if (turn == 6)
      MPI_Comm_free(&comm); // comm_freed
  }
  REFUSED(MPI_Comm_rank(copy, &size)); // finds invalid-handle comm_freed comm_made
  REFUSED(MPI_Comm_free(&copy));       // finds invalid-handle comm_freed comm_made
}

static void groups(void) {
  MPI_Group first, second, copy;
  MPI_Comm made;
  MPI_Comm_group(MPI_COMM_WORLD, &first); // group_made
  MPI_Comm_group(MPI_COMM_WORLD, &second);
  copy = first;
  MPI_Group_free(&first);
  MPI_Group_size(second, &size);
  MPI_Group_free(&second);                     // group_freed
  REFUSED(MPI_Group_size(copy, &size));        // finds invalid-handle group_freed group_made
  REFUSED(MPI_Comm_create(SELF, copy, &made)); // finds invalid-handle group_freed group_made
  REFUSED(MPI_Group_free(&copy));              // finds invalid-handle group_freed group_made
}

static void datatypes(void) {
  MPI_Datatype pair, quad, copy, part, made;
  MPI_Aint zero = 0;
  int one = 1, none = 0;
  MPI_Type_contiguous(2, MPI_INT, &pair); // type_made
  MPI_Type_commit(&pair);
  MPI_Type_contiguous(2, pair, &quad);                           // quad_made
  REFUSED(MPI_Send(numbers, 1, quad, 0, 0, SELF));               // finds invalid-handle quad_made
  REFUSED(MPI_Pack(numbers, 1, quad, results, 64, &none, SELF)); // finds invalid-handle quad_made
  MPI_Type_dup(quad, &made);                                     // dup_made
  REFUSED(MPI_Bcast(numbers, 1, made, 0, SELF));                 // finds invalid-handle dup_made
  MPI_Type_get_contents(quad, 1, 0, 1, &size, &zero, &part);
  MPI_Type_free(&part);
  copy = pair;
  for (int turn = 0; turn < 8; turn++) {
    refusing = turn == 7;
    MPI_Send(numbers, 1, copy, MPI_PROC_NULL, 0, SELF); // finds invalid-handle type_freed type_made
    if (turn == 6)
      MPI_Type_free(&pair); // type_freed
  }
  REFUSED(MPI_Type_size(copy, &size));                           // finds invalid-handle type_freed type_made
  REFUSED(MPI_Type_commit(&copy));                               // finds invalid-handle type_freed type_made
  REFUSED(MPI_Type_create_struct(1, &one, &zero, &copy, &made)); // finds invalid-handle type_freed type_made
  MPI_Datatype plain = MPI_INT;
  REFUSED(MPI_Alltoallw(numbers, &one, &none, &copy, results, &one, &none, &plain, SELF)); // finds invalid-handle type_freed type_made
  REFUSED(MPI_Type_free(&copy));                                                           // finds invalid-handle type_freed type_made
}

static void operations_and_infos(void) {
  MPI_Op op, copy;
  MPI_Op_create(add, 1, &op); // op_made
  copy = op;
  for (int turn = 0; turn < 8; turn++) {
    refusing = turn == 7;
    MPI_Allreduce(numbers, results, 1, MPI_INT, copy, SELF); // finds invalid-handle op_freed op_made
    if (turn == 6)
      MPI_Op_free(&op); // op_freed
  }
  refusing = 0;
  MPI_Info info, hints;
  MPI_File file;
  MPI_Info_create(&info); // info_made
  hints = info;
  MPI_Info_free(&info);                                                 // info_freed
  REFUSED(MPI_Info_set(hints, "a", "b"));                               // finds invalid-handle info_freed info_made
  REFUSED(MPI_File_open(SELF, "never", MPI_MODE_RDONLY, hints, &file)); // finds invalid-handle info_freed info_made
}

static void windows_and_files(void) {
  MPI_Win window, copy;
  MPI_Datatype pair;
  int *base;
  MPI_Type_contiguous(2, MPI_INT, &pair);                                 // target_made
  MPI_Win_allocate(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window); // window_made
  copy = window;
  MPI_Win_fence(0, window);
  REFUSED(MPI_Put(numbers, 2, MPI_INT, 0, 0, 1, pair, window)); // finds invalid-handle target_made
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);           // window_freed
  REFUSED(MPI_Win_fence(0, copy)); // finds invalid-handle window_freed window_made
  MPI_File file, other;
  MPI_Offset bytes;
  MPI_File_open(SELF, "scratch", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file); // file_made
  other = file;
  REFUSED(MPI_File_set_view(file, 0, MPI_INT, pair, "native", MPI_INFO_NULL)); // finds invalid-handle target_made
  MPI_File_close(&file);                                                       // file_freed
  REFUSED(MPI_File_get_size(other, &bytes));                                   // finds invalid-handle file_freed file_made
  REFUSED(MPI_File_close(&other));                                             // finds invalid-handle file_freed file_made
}

static void requests(void) {
  MPI_Request request, copy;
  MPI_Recv_init(results, 1, MPI_INT, 0, 0, SELF, &request); // request_made
  copy = request;
  MPI_Request_free(&request);       // request_freed
  REFUSED(MPI_Start(&copy));        // finds invalid-handle request_freed request_made
  REFUSED(MPI_Startall(1, &copy));  // finds invalid-handle request_freed request_made
  REFUSED(MPI_Request_free(&copy)); // finds invalid-handle request_freed request_made
}

/* A million calls, and more freed handles than are remembered, come first. */
static void warm_up(void) {
  static MPI_Datatype many[10000];
  struct rusage early, late;
  for (int round = 0; round < 25; round++) {
    if (round == 5)
      getrusage(RUSAGE_SELF, &early);
    for (int i = 0; i < 10000; i++) {
      MPI_Type_contiguous(2, MPI_INT, &many[i]);
      MPI_Type_commit(&many[i]);
    }
    for (int i = 0; i < 10000; i++) {
      MPI_Type_size(many[i], &size);
      MPI_Type_free(&many[i]);
    }
  }
  getrusage(RUSAGE_SELF, &late);
  printf("%ld KiB more\n", late.ru_maxrss - early.ru_maxrss);
  fflush(stdout);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  if (argc > 1)
    warm_up();
  communicators();
  groups();
  datatypes();
  operations_and_infos();
  windows_and_files();
  requests();
  MPI_Comm last;
  MPI_Comm_dup(SELF, &last);         // last_made
  MPI_Comm_free(&last);              // last_freed
  return MPI_Comm_size(last, &size); // finds invalid-handle last_freed last_made
}
