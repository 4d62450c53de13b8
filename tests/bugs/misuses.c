/* Each scenario misuses a buffer in a way that level `check` sees. Its comment names the kind. */
#include "scenarios.h"
#include <sys/mman.h>

static int sink[4096], table[10], after_table[100];

static void receive(void) { MPI_Recv(sink, 4096, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); }

static void abandon(MPI_Request *request) {
  MPI_Cancel(request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

static MPI_Datatype column(int rows, int width) {
  MPI_Datatype type;
  MPI_Type_vector(rows, 1, width, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

static void halo_corner(void) {
  int grid[6][6];
  MPI_Request requests[2];
  MPI_Irecv(&grid[0][5], 1, column(6, 6), other, 0, WORLD, &requests[0]);
  MPI_Irecv(&grid[5][0], 6, MPI_INT, other, 1, WORLD, &requests[1]); // halo_corner buffer-overlap
  abandon(&requests[0]);
  abandon(&requests[1]);
}

static void receive_into_pending_send(void) {
  int token = 1;
  MPI_Request request;
  MPI_Isend(&token, 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Recv(&token, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); // receive_into_pending_send buffer-overlap
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void collective_over_receive(void) {
  int values[2] = {0};
  MPI_Request request;
  MPI_Irecv(&values[1], 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Bcast(values, 2, MPI_INT, 0, WORLD); // collective_over_receive buffer-overlap
  abandon(&request);
}

static void started_together(void) {
  int value;
  MPI_Request requests[2];
  MPI_Recv_init(&value, 1, MPI_INT, other, 0, WORLD, &requests[0]);
  MPI_Recv_init(&value, 1, MPI_INT, other, 1, WORLD, &requests[1]);
  MPI_Startall(2, requests); // started_together buffer-overlap
  for (int i = 0; i < 2; i++) {
    abandon(&requests[i]);
    MPI_Request_free(&requests[i]);
  }
}

static void sendrecv_shifted(void) {
  int values[3] = {0};
  MPI_Sendrecv(values, 2, MPI_INT, other, 0, values + 1, 2, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); // sendrecv_shifted buffer-overlap
}

static void two_gets(void) {
  int *exposed, value;
  MPI_Win window;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
  MPI_Win_fence(0, window);
  MPI_Get(&value, 1, MPI_INT, other, 0, 1, MPI_INT, window);
  MPI_Get(&value, 1, MPI_INT, other, 1, 1, MPI_INT, window); // two_gets buffer-overlap
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void bytes_as_count(void) {
  MPI_Request request;
  MPI_Isend(table, sizeof table, MPI_INT, other, 0, WORLD, &request); // bytes_as_count buffer-overrun
  after_table[0] = 1;
  receive();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static __attribute__((noinline)) void past_its_frame(void) {
  int local[4] = {0};
  MPI_Sendrecv(local, 100, MPI_INT, other, 0, sink, 100, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); // past_its_frame buffer-overrun
}

static void displacements_in_bytes(void) {
  int *all = calloc(8, sizeof *all), counts[] = {4, 4}, at[] = {0, 4 * sizeof *all}, fours[] = {0, 4};
  MPI_Alltoallv(all, counts, at, MPI_INT, sink, counts, fours, MPI_INT, WORLD); // displacements_in_bytes buffer-overrun
}

static void local_of_a_block(void) {
  if (size > 1) {
    int halo[10] = {0};
    MPI_Allreduce(halo, sink, 11, MPI_INT, MPI_MAX, WORLD); // local_of_a_block buffer-overrun
  }
}

static void into_the_next_local(void) {
  int counts[2] = {1, 2};
  volatile char room[100] = {0};
  MPI_Allreduce(counts, sink, 4, MPI_INT, MPI_MAX, WORLD); // into_the_next_local buffer-overrun
  room[0]++;
}

static void one_byte_too_many(void) {
  char *text = calloc(13, 1), back[14];
  MPI_Sendrecv(text, 14, MPI_CHAR, other, 0, back, 14, MPI_CHAR, other, 0, WORLD, MPI_STATUS_IGNORE); // one_byte_too_many buffer-overrun
}

static void column_too_long(void) {
  int *grid = calloc(300 * 300, sizeof *grid);
  MPI_Request request;
  MPI_Isend(grid + 300, 1, column(300, 300), other, 0, WORLD, &request); // column_too_long buffer-overrun
  receive();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void gather_without_room(void) {
  int *all = malloc(sizeof *all);
  MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, WORLD); // gather_without_room buffer-overrun
}

static void too_many_structs(void) {
  struct particle {
    double x;
    char kind;
  } *particles = calloc(3, sizeof *particles);
  int lengths[2] = {1, 1};
  MPI_Aint places[2] = {0, 8};
  MPI_Datatype fields[2] = {MPI_DOUBLE, MPI_CHAR}, type;
  MPI_Type_create_struct(2, lengths, places, fields, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv(particles, 4, type, other, 0, sink, 4, type, other, 0, WORLD, MPI_STATUS_IGNORE); // too_many_structs buffer-overrun
}

static void message_too_long(void) {
  int *in = malloc(3 * sizeof *in);
  MPI_Sendrecv(sink, 4, MPI_INT, other, 0, in, 100, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); // message_too_long buffer-overrun
}

static __attribute__((noinline)) void announce(MPI_Request *request, const int line) {
  int local = line;
  MPI_Isend(&local, 1, MPI_INT, other, 0, WORLD, request); // waits_deeper buffer-scope
}

static __attribute__((noinline)) void descend(int levels, void (*action)(MPI_Request *), MPI_Request *request) {
  volatile char untouched[600];
  if (levels)
    descend(levels - 1, action, request);
  else
    action(request);
  untouched[599] = 0;
}

static void post(MPI_Request *request) { announce(request, 1); }

static void finish(MPI_Request *request) { MPI_Wait(request, MPI_STATUS_IGNORE); }

static void waits_deeper(void) {
  MPI_Request request;
  descend(1, post, &request);
  descend(9, finish, &request);
  receive();
}

static __attribute__((noinline)) void put_local(MPI_Win window) {
  int local = 1;
  MPI_Put(&local, 1, MPI_INT, other, 0, 1, MPI_INT, window); // put_of_a_local buffer-scope
}

static void put_of_a_local(void) {
  int *exposed;
  MPI_Win window;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
  MPI_Win_fence(0, window);
  put_local(window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void signs_flipped(void) {
  double *values = malloc(1024 * sizeof *values);
  MPI_Request request;
  for (int i = 0; i < 1024; i++)
    values[i] = 1;
  MPI_Isend(values, 1024, MPI_DOUBLE, other, 0, WORLD, &request); // signs_flipped buffer-write
  MPI_Recv(sink, 1024, MPI_DOUBLE, other, 0, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 1024; i++)
    values[i] = -values[i];
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void mapped_column_changed(void) {
  int *grid = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Request request;
  MPI_Isend(grid, 1, column(500, 500), other, 0, WORLD, &request); // mapped_column_changed buffer-write
  receive();
  grid[499 * 500] = 1;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void reduction_input_changed(void) {
  int mine = 1, sum;
  MPI_Request request;
  MPI_Iallreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request); // reduction_input_changed buffer-write
  mine = 2;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void oversized(void) {
  int *in = malloc(4 * sizeof *in), *neighbour = malloc(4 * sizeof *in);
  MPI_Request request;
  MPI_Irecv(in, 1000, MPI_INT, other, 0, WORLD, &request); // oversized buffer-overrun
  MPI_Send(neighbour, 4, MPI_INT, other, 0, WORLD);
  free(neighbour);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO_MAIN(SCENARIO(displacements_in_bytes), SCENARIO(local_of_a_block), SCENARIO(halo_corner), SCENARIO(receive_into_pending_send),
              SCENARIO(collective_over_receive), SCENARIO(started_together), SCENARIO(sendrecv_shifted), SCENARIO(two_gets),
              SCENARIO(bytes_as_count), SCENARIO(past_its_frame), SCENARIO(into_the_next_local), SCENARIO(one_byte_too_many),
              SCENARIO(column_too_long), SCENARIO(gather_without_room), SCENARIO(too_many_structs), SCENARIO(message_too_long),
              SCENARIO(waits_deeper), SCENARIO(put_of_a_local), SCENARIO(signs_flipped), SCENARIO(mapped_column_changed),
              SCENARIO(reduction_input_changed), SCENARIO(oversized))
