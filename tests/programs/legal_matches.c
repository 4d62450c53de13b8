/* Ranks that agree, though they do not look alike. */
#include "scenarios.h"

/* Each is used with several datatypes, so it has no type of its own. */
static _Alignas(double) char data[64 * sizeof(int)], room[64 * sizeof(double)];

static MPI_Datatype record(int repeats) {
  int lengths[4] = {1, 1, 1, 1};
  MPI_Aint places[4] = {0, 8, 16, 24};
  MPI_Datatype fields[4] = {MPI_INT, MPI_DOUBLE, MPI_INT, MPI_DOUBLE};
  MPI_Datatype type;
  MPI_Type_create_struct(2 * repeats, lengths, places, fields, &type);
  MPI_Type_commit(&type);
  return type;
}

static void pass(int count, MPI_Datatype sent, int capacity, MPI_Datatype received) {
  if (rank)
    MPI_Recv(room, capacity, received, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  else
    MPI_Send(data, count, sent, 1, 0, WORLD);
}

static void signatures(void) {
  pass(4, record(1), 2, record(2));
  pass(1, MPI_INT, 1, record(1)); /* a prefix */
  pass(3, record(1), 5, record(2));
  pass(0, MPI_FLOAT, 4, MPI_INT);
  pass(2, MPI_2INT, 4, MPI_INT);
  pass(12, MPI_PACKED, 1, record(1));
  pass(3, MPI_FLOAT, 64, MPI_PACKED);
  MPI_Bcast(room, rank ? 2 : 1, record(rank ? 1 : 2), 0, WORLD);
}

static void aliases(void) {
  pass(2, MPI_INT, 2, MPI_INT32_T);
  pass(2, MPI_LONG, 2, MPI_LONG_LONG);
  pass(16, MPI_BYTE, 2, MPI_DOUBLE);
  pass(2, MPI_UNSIGNED_CHAR, 2, MPI_CHAR);
}

static void completed_out_of_order(void) {
  MPI_Request requests[2];
  if (rank) {
    MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &requests[0]);
    MPI_Irecv(room, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[1]);
  } else {
    MPI_Isend(data, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
    MPI_Isend(room, 1, MPI_DOUBLE, 1, 0, WORLD, &requests[1]);
  }
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void probed_first(void) {
  MPI_Message message;
  if (rank) {
    MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Recv(room, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  } else {
    MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
    MPI_Send(room, 1, MPI_DOUBLE, 1, 0, WORLD);
  }
}

static void freed_receive(void) {
  MPI_Request request;
  MPI_Irecv(room, 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Request_free(&request);
  MPI_Ssend(data, 1, MPI_INT, other, 0, WORLD);
  MPI_Barrier(WORLD);
}

static void first_sum(void *in, void *inout, int *count, MPI_Datatype *type) { (void)in, (void)inout, (void)count, (void)type; }

static void second_sum(void *in, void *inout, int *count, MPI_Datatype *type) { first_sum(inout, in, count, type); }

static void uneven_collectives(void) {
  int counts[2] = {1, 3};
  int reversed[2] = {rank ? 3 : 1, rank ? 2 : 3};
  int places[2] = {0, 8};
  MPI_Op op;
  MPI_Op_create(rank ? first_sum : second_sum, 1, &op);
  MPI_Allreduce(data, room, 1, MPI_INT, op, WORLD);
  MPI_Op_free(&op);
  MPI_Gatherv(rank ? data : MPI_IN_PLACE, counts[rank], MPI_INT, room, counts, places, MPI_INT, 0, WORLD);
  MPI_Scatterv(data, counts, places, MPI_INT, room, counts[rank], MPI_INT, 1, WORLD);
  MPI_Allgatherv(data, counts[rank], MPI_INT, room, counts, places, MPI_INT, WORLD);
  MPI_Alltoallv(data, reversed, places, MPI_INT, room, reversed, places, MPI_INT, WORLD);
  MPI_Reduce_scatter(data, room, counts, MPI_INT, MPI_SUM, WORLD);
  for (int size = 0; size < 10000; size++) {
    static char bytes[10000];
    MPI_Bcast(bytes, size, MPI_CHAR, size % 2, WORLD);
  }
}

/* An empty block has no type, so each rank's calls alone seem to differ from the other's. */
static void empty_blocks(void) {
  static _Alignas(double) char out[32], in[32];
  const int places[2] = {0, 1};
  for (int turn = 0; turn < 6; turn++) {
    const int counts[2] = {turn % 2, 0};
    const int alone[2] = {turn % 2, 1 - turn % 2};
    MPI_Datatype type = turn % 2 ? MPI_INT : MPI_DOUBLE;
    MPI_Gatherv(out, counts[rank], rank ? MPI_FLOAT : type, in, counts, places, type, 0, WORLD);
    MPI_Scatterv(out, alone, places, type, in, alone[rank], alone[rank] ? type : MPI_FLOAT, turn / 3, WORLD);
    const int across[2] = {rank, 1 - rank};
    MPI_Alltoallv(out, across, places, rank ? MPI_INT : MPI_FLOAT, in, across, places, rank ? MPI_FLOAT : MPI_INT, WORLD);
  }
}

static int handled;

static void count_error(MPI_Comm *comm, int *code, ...) {
  (void)comm, (void)code;
  handled++;
}

static void own_error_handlers(void) {
  MPI_Errhandler before;
  MPI_Errhandler own;
  MPI_Comm_get_errhandler(WORLD, &before);
  EXPECT(before == MPI_ERRORS_ARE_FATAL);
  MPI_Comm_create_errhandler(count_error, &own);
  MPI_Comm_set_errhandler(WORLD, own);
  EXPECT(MPI_Send(data, 1, MPI_INT, size, 0, WORLD) != MPI_SUCCESS && handled == 1);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  EXPECT(MPI_Send(data, -1, MPI_INT, other, 0, WORLD) != MPI_SUCCESS);
  EXPECT(rank || MPI_Bcast(data, 1, MPI_INT, size, WORLD) != MPI_SUCCESS);
  MPI_Comm_set_errhandler(WORLD, before);
  MPI_Errhandler_free(&before);
  MPI_Errhandler_free(&own);
  MPI_Barrier(WORLD);
}

/* Optimised, the barrier is a tail call. */
static int meet(MPI_Comm comm, int key, void *value, void *extra) {
  (void)comm, (void)key, (void)value, (void)extra;
  return MPI_Barrier(WORLD);
}

static void barrier_in_a_callback(void) {
  int key;
  MPI_Comm copy;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet, &key, NULL);
  MPI_Comm_dup(MPI_COMM_SELF, &copy);
  if (rank)
    MPI_Barrier(WORLD);
  else
    MPI_Comm_set_attr(copy, key, NULL);
  MPI_Comm_free(&copy);
  MPI_Bcast(data, 1, MPI_INT, 0, WORLD);
}

/* Only the leaders pass the tag. */
static void halves_joined(void) {
  MPI_Comm half, link;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, rank < 2 ? 42 : 0, &link);
  MPI_Barrier(link);
}

/* Even ranks trade ints, and odd ones doubles. Then one rank sends what the others take. */
static void types_by_pair(void) {
  int counts[4] = {0}, at[] = {0, 1, 2, 3}, ones[] = {1, 1, 1, 1}, none[4] = {0};
  MPI_Datatype own = rank % 2 ? MPI_DOUBLE : MPI_INT;
  counts[rank] = counts[rank ^ 2] = 1;
  MPI_Alltoallv(data, counts, at, own, room, counts, at, own, WORLD);
  MPI_Alltoallv(data, rank ? none : ones, at, own, room, (int[4]){1}, at, MPI_INT, WORLD);
}

static void neighbours(void) {
  MPI_Comm grid, star, graph;
  MPI_Cart_create(WORLD, 3, (int[]){2, 2, 1}, (int[]){1, 0, 1}, 1, &grid);
  MPI_Neighbor_alltoall(data, 2, MPI_INT, room, 2, MPI_INT, grid);
  int leaves[] = {3, 1, 1}, counts[] = {3, 1, 1}, at[] = {0, 4, 8};
  MPI_Dist_graph_create_adjacent(WORLD, rank ? 0 : 3, leaves, counts, rank % 2 + (rank == 1), (int[]){0, 0}, counts, MPI_INFO_NULL, 0,
                                 &star);
  MPI_Neighbor_allgatherv(data, rank, MPI_INT, room, counts, at, MPI_INT, star);
  MPI_Graph_create(WORLD, 4, (int[]){2, 3, 4, 4}, (int[]){2, 1, 0, 0}, 0, &graph);
  int shares[] = {rank ? rank : 2, 1};
  MPI_Neighbor_alltoallv(data, shares, at, MPI_INT, room, shares, at, MPI_INT, graph);
}

static int receive_on_delete(MPI_Comm comm, int key, void *value, void *extra) {
  (void)comm, (void)key, (void)extra;
  MPI_Message message;
  MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  return MPI_SUCCESS;
}

static void matched_in_a_callback(void) {
  int key, number = rank;
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_on_delete, &key, NULL);
  if (rank == 0)
    MPI_Send(&number, 1, MPI_INT, 1, 0, WORLD);
  else
    MPI_Comm_set_attr(comm, key, &number);
  MPI_Comm_free(&comm);
  EXPECT(number == 0);
}

SCENARIO_MAIN(SCENARIO(matched_in_a_callback), SCENARIO(types_by_pair), SCENARIO(neighbours), SCENARIO(barrier_in_a_callback),
              SCENARIO(empty_blocks), SCENARIO(halves_joined), SCENARIO(signatures), SCENARIO(aliases), SCENARIO(completed_out_of_order),
              SCENARIO(probed_first), SCENARIO(freed_receive), SCENARIO(uneven_collectives), SCENARIO(own_error_handlers))
