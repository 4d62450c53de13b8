/* Handles and arguments that look wrong, and are not. All handles are freed in the end. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, numbers[64], results[64];

static void check(int condition) {
  if (!condition)
    exit(3);
}

static void shared_references(void) {
  MPI_Group first, second, none, again;
  MPI_Comm_group(WORLD, &first);
  MPI_Comm_group(WORLD, &second);
  MPI_Group_free(&first);
  for (int i = 0; i < 3; i++) {
    MPI_Group_incl(second, 0, numbers, &none);
    MPI_Group_free(&none);
    MPI_Group_size(MPI_GROUP_EMPTY, &numbers[1]);
  }
  MPI_Group_excl(second, 0, numbers, &again);
  MPI_Group_free(&second);
  MPI_Group_size(again, &numbers[1]);
  MPI_Group_free(&again);
  MPI_Datatype pair, both, parts[3], members[3], copy;
  MPI_Aint places[3] = {0, 8, 16};
  MPI_Type_contiguous(2, MPI_INT, &pair);
  members[0] = members[1] = pair, members[2] = MPI_INT;
  MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, members, &both);
  MPI_Type_free(&pair);
  MPI_Type_commit(&both);
  for (int i = 0; i < 3; i++) {
    MPI_Type_get_contents(both, 4, 3, 3, results, places, parts);
    MPI_Type_free(&parts[0]);
    MPI_Type_commit(&parts[1]);
    MPI_Bcast(numbers, 1, parts[1], 0, WORLD);
    MPI_Type_free(&parts[1]);
  }
  MPI_Type_dup(both, &copy);
  MPI_Type_free(&both);
  MPI_Bcast(numbers, 1, copy, 0, WORLD);
  MPI_Type_free(&copy);
  MPI_Type_create_f90_real(6, 30, &copy);
  MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 4, &copy);
  MPI_Bcast(numbers, 1, copy, 0, WORLD);
}

static void add_pairs(void *in, void *out, int *count, MPI_Datatype *type) {
  int bytes;
  MPI_Type_size(*type, &bytes);
  for (int i = 0; i < *count * bytes / 4; i++)
    ((int *)out)[i] += ((int *)in)[i];
}

static void freed_while_pending(void) {
  MPI_Comm comm;
  MPI_Datatype pair;
  MPI_Op op;
  MPI_Request request;
  int one[2] = {1, 1}, sum[2];
  MPI_Comm_dup(WORLD, &comm);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Op_create(add_pairs, 1, &op);
  MPI_Iallreduce(one, sum, 1, pair, op, WORLD, &request);
  MPI_Datatype kept = pair;
  MPI_Request receive;
  MPI_Recv_init(results, 1, pair, rank, 0, comm, &receive);
  MPI_Type_free(&pair);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Op_free(&op);
  MPI_Start(&receive);
  MPI_Send(one, 2, MPI_INT, rank, 0, comm);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  MPI_Request_free(&receive);
  MPI_Irecv(results, 2, MPI_INT, rank, 0, comm, &request); /* it gets the same handle */
  MPI_Send(one, 2, MPI_INT, rank, 0, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&comm);
  check(sum[1] == size);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  check(MPI_Comm_size(comm, sum) != MPI_SUCCESS);
  /* These are ignored. */
  MPI_Gather(one, 1, MPI_INT, results, 1, rank ? kept : MPI_INT, 0, WORLD);
  MPI_Allgather(MPI_IN_PLACE, 1, kept, results, 1, MPI_INT, WORLD);
}

static int copy_inner(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *flag) {
  (void)comm, (void)key, (void)extra;
  MPI_Comm *inner = *(MPI_Comm **)copy = malloc(sizeof *inner);
  *flag = 1;
  return MPI_Comm_dup(*(MPI_Comm *)value, inner);
}

static int delete_inner(MPI_Comm comm, int key, void *value, void *extra) {
  (void)key, (void)extra;
  MPI_Group group;
  MPI_Comm_rank(comm, &numbers[1]);
  MPI_Comm_group(comm, &group);
  MPI_Group_free(&group);
  return MPI_Comm_free(value);
}

static void callbacks(void) {
  static MPI_Comm inner[2];
  MPI_Comm outer, copy;
  MPI_Group group;
  int key;
  MPI_Comm_create_keyval(copy_inner, delete_inner, &key, NULL);
  for (int i = 0; i < 150; i++) {
    MPI_Comm_dup(MPI_COMM_SELF, &outer);
    MPI_Comm_group(outer, &group);
    MPI_Comm_dup(MPI_COMM_SELF, &inner[0]);
    MPI_Comm_set_attr(outer, key, &inner[0]);
    MPI_Comm_dup(outer, &copy);
    MPI_Comm_free(&outer);
    MPI_Comm_delete_attr(copy, key);
    MPI_Comm_free(&copy);
    MPI_Group_size(group, &numbers[1]);
    MPI_Group_free(&group);
  }
  MPI_Comm_dup(MPI_COMM_SELF, &inner[1]);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &inner[1]); /* MPI_Finalize frees it */
}

static void files(void) {
  MPI_File file;
  MPI_Datatype column, element, view;
  MPI_Info info;
  MPI_Group group;
  MPI_Offset offset;
  char representation[MPI_MAX_DATAREP_STRING];
  MPI_File_open(WORLD, "scratch", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  for (int i = 0; i < 3; i++) {
    MPI_Type_vector(4, 1, size, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_File_set_view(file, 4 * rank, MPI_INT, column, "native", MPI_INFO_NULL);
    MPI_Type_free(&column);
    MPI_File_write_all(file, numbers, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_byte_offset(file, 1, &offset);
    MPI_File_get_view(file, &offset, &element, &view, representation);
    MPI_Type_size(view, &numbers[1]);
    MPI_Type_free(&view);
    MPI_File_get_info(file, &info);
    MPI_Info_free(&info);
    MPI_File_get_group(file, &group);
    MPI_Group_free(&group);
  }
  MPI_File_close(&file);
}

static void *churn(void *unused) {
  for (int i = 0, bytes; i < 5000; i++) {
    MPI_Datatype pair;
    MPI_Info info;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Info_create(&info);
    MPI_Type_size(pair, &bytes);
    MPI_Info_free(&info);
    MPI_Type_free(&pair);
  }
  return unused;
}

static void threads(void) {
  pthread_t other;
  pthread_create(&other, NULL, churn, NULL);
  churn(NULL);
  pthread_join(other, NULL);
}

static __attribute__((noinline)) void wait_for(int count, MPI_Request *requests, MPI_Status *statuses) {
  for (int i = 0; i < count; i++)
    requests[i] = MPI_REQUEST_NULL;
  MPI_Waitall(count, requests, statuses);
}

static void arrays(int count) {
  struct {
    MPI_Request receives[2], sends[2];
  } halo;
  union {
    MPI_Status statuses[4];
    char small;
  } either;
  MPI_Request varying[count];
  wait_for(count, varying, either.statuses);
  wait_for(4, halo.receives, MPI_STATUSES_IGNORE);
  {
    MPI_Request few[1];
    wait_for(1, few, either.statuses);
  }
  {
    MPI_Request many[40];
    wait_for(40, many, MPI_STATUSES_IGNORE);
  }
}

static void displacements(void) {
  MPI_Datatype strided, column;
  int counts[2] = {1, 1}, backwards[2] = {0, -1}, twice[2] = {0, 0};
  MPI_Gatherv(numbers, 1, MPI_INT, results + 1, counts, backwards, MPI_INT, 0, WORLD);
  MPI_Scatterv(numbers, counts, twice, MPI_INT, results, 1, MPI_INT, 0, WORLD);
  MPI_Type_vector(4, 1, 4, MPI_INT, &strided);
  MPI_Type_create_resized(strided, 0, sizeof(int), &column);
  MPI_Type_commit(&column);
  MPI_Sendrecv(numbers, 16, MPI_INT, 0, 32767, results, 4, column, 0, 32767, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Type_free(&column);
  MPI_Type_free(&strided);
  MPI_Type_vector(4, 2, 1, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_Sendrecv(numbers, 1, strided, 0, 0, results, 8, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Type_free(&strided);
}

/* In MPICH, MPI_UNWEIGHTED points at one int of the library's. */
static void without_weights(void) {
  MPI_Comm graph;
  int peers[3] = {0}, sources[3], destinations[3], *none = MPI_UNWEIGHTED;
  MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 3, peers, none, 3, peers, none, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors(graph, 3, sources, none, 3, destinations, none);
  MPI_Comm_free(&graph);
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  without_weights();
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  shared_references();
  freed_while_pending();
  callbacks();
  files();
  threads();
  for (int count = 1; count <= 4; count++)
    arrays(count);
  displacements();
  return MPI_Finalize();
}
