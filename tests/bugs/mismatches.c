/* Each scenario's ranks disagree. The comment on its guilty line gives the kind. */
#include "scenarios.h"

static int ints[64], results[64];
static float floats[64];

static void one_in_many(void) {
  int count = atoi(getenv("MESSAGES"));
  for (int i = 0; i < count; i++)
    if (rank)
      MPI_Recv(ints, 2, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    else if (i == count / 3)
      MPI_Send(floats, 2, MPI_FLOAT, 1, 0, WORLD); // one_in_many type-mismatch
    else
      MPI_Send(ints, 2, MPI_INT, 1, 0, WORLD);
}

static void swapped_messages(void) {
  if (rank) {
    MPI_Recv(floats, 1, MPI_FLOAT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(ints, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Send(ints, 1, MPI_INT, 1, 0, WORLD), MPI_Send(floats, 1, MPI_FLOAT, 1, 0, WORLD); // swapped_messages type-mismatch
  }
}

static void fields_reordered(void) {
  int lengths[2] = {1, 1};
  MPI_Aint places[2] = {0, 8};
  MPI_Datatype fields[3] = {MPI_INT, MPI_DOUBLE, MPI_INT}, type;
  MPI_Request request;
  MPI_Type_create_struct(2, lengths, places, fields + rank, &type);
  MPI_Type_commit(&type);
  if (rank)
    MPI_Irecv(ints, 2, type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request); // fields_reordered type-mismatch
  else
    MPI_Isend(ints, 2, type, 1, 5, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void after_many_comms(void) {
  for (int i = 0; i <= 15000; i++) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank)
      MPI_Recv(ints, 1, i < 15000 ? MPI_INT : MPI_FLOAT, 0, i, copy, MPI_STATUS_IGNORE); // after_many_comms type-mismatch
    else
      MPI_Send(ints, 1, MPI_INT, 1, i, copy);
    MPI_Comm_free(&copy);
  }
}

static void too_long(void) {
  MPI_Request request;
  if (rank)
    MPI_Irecv(ints, 2, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request); // too_long truncation
  else
    MPI_Isend(ints, 3, MPI_INT, 1, 0, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void different_roots(void) {
  MPI_Bcast(ints, 1, MPI_INT, rank, WORLD); // different_roots collective-mismatch
}

static void one_operation_in_many(void) {
  for (int i = 0; i < 5000; i++)
    MPI_Allreduce(ints, results, 1, MPI_INT, rank && i == 1234 ? MPI_MAX : MPI_SUM, WORLD); // one_operation_in_many collective-mismatch
}

static void different_types(void) {
  MPI_Bcast(ints, 4, rank ? MPI_FLOAT : MPI_INT, 0, WORLD); // different_types collective-mismatch
}

static void different_order(void) {
  for (int i = 0; i < 400; i++) {
    int swap = rank && (i == 200 || i == 201);
    MPI_Allreduce(ints, results, 1, MPI_INT, (i + swap) % 2 ? MPI_MAX : MPI_SUM, WORLD); // different_order collective-mismatch
  }
}

static void shares_do_not_pair(void) {
  int counts[2] = {2, 3}, places[2] = {0, 8};
  MPI_Gatherv(ints, 2, MPI_INT, results, counts, places, MPI_INT, 0, WORLD); // shares_do_not_pair collective-mismatch
}

static void block_of_another_type(void) {
  int counts[2] = {2, 3}, places[2] = {0, 8};
  MPI_Datatype type = rank ? MPI_FLOAT : MPI_INT;
  MPI_Gatherv(ints, counts[rank], type, results, counts, places, MPI_INT, 0, WORLD); // block_of_another_type collective-mismatch
}

static void total_as_receive_count(void) {
  MPI_Allgather(ints, 2, MPI_INT, results, 2 * size, MPI_INT, WORLD); // total_as_receive_count collective-mismatch
}

static void root_alone(void) {
  if (rank == 0)
    MPI_Bcast(ints, 1, MPI_INT, 0, WORLD); // root_alone collective-mismatch
}

static void receive_left_over(void) {
  MPI_Request request;
  MPI_Irecv(ints, 1, MPI_INT, other, 0, WORLD, &request); // receive_left_over request-leak
}

static void bad_rank(void) {
  MPI_Send(ints, 3, MPI_INT, size, 0, WORLD); // bad_rank mpi-error
}

static void bad_call_that_is_not_wrapped(void) {
  MPI_Comm_size(MPI_COMM_NULL, &size); // bad_call_that_is_not_wrapped mpi-error
}

static void called_too_late(void) {
  MPI_Finalize();
  MPI_Barrier(WORLD); // called_too_late mpi-error
}

static void null_buffer(void) {
  MPI_Gather(ints, 1, MPI_INT, NULL, 1, MPI_INT, 0, WORLD); // null_buffer buffer-overrun
}

static void aborted(void) {
  if (rank)
    MPI_Abort(WORLD, 9); // aborted mpi-error
  MPI_Barrier(WORLD);
}

static void give_up(MPI_Comm *comm, int *code, ...) {
  MPI_Abort(*comm, 9); // aborted_by_handler mpi-error
}

static void aborted_by_handler(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(give_up, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  if (rank)
    MPI_Send(ints, 1, MPI_INT, size, 0, WORLD);
  MPI_Barrier(WORLD);
}

static void exited(void) {
  MPI_Barrier(WORLD);
  if (rank)
    exit(0); // exited early-exit
  MPI_Barrier(WORLD);
}

static void gathered_as_floats(void) {
  MPI_Allgather(ints, 2, MPI_INT, floats, 2, MPI_FLOAT, WORLD); // gathered_as_floats collective-mismatch
}

static void exchanged_as_floats(void) {
  int ones[] = {1, 1}, at[] = {0, 1};
  MPI_Alltoallv(ints, ones, at, MPI_INT, floats, ones, at, MPI_FLOAT, WORLD); // exchanged_as_floats collective-mismatch
}

static void exchanged_by_types_of_their_own(void) {
  int counts[] = {rank, other}, at[] = {0, 1};
  MPI_Datatype own = rank ? MPI_INT : MPI_FLOAT;
  MPI_Alltoallv(ints, counts, at, own, floats, counts, at, own, WORLD); // exchanged_by_types_of_their_own collective-mismatch
}

static void wrong_turn_among_neighbours(void) {
  double field[4] = {0};
  for (int turn = 0; turn < 10; turn++) {
    if (rank == 0) {
      MPI_Send(field, turn % 2, MPI_DOUBLE, 1, 0, WORLD);
      MPI_Send(field, 3, turn == 7 ? MPI_LONG : MPI_DOUBLE, 1, 0, WORLD);
    } else {
      MPI_Recv(field, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
      MPI_Recv(field, 3, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE); // wrong_turn_among_neighbours type-mismatch
    }
  }
}

SCENARIO_MAIN(SCENARIO(wrong_turn_among_neighbours), SCENARIO(exchanged_as_floats), SCENARIO(exchanged_by_types_of_their_own),
              SCENARIO(gathered_as_floats), SCENARIO(one_in_many), SCENARIO(swapped_messages), SCENARIO(fields_reordered),
              SCENARIO(after_many_comms), SCENARIO(too_long), SCENARIO(different_roots), SCENARIO(one_operation_in_many),
              SCENARIO(different_types), SCENARIO(different_order), SCENARIO(shares_do_not_pair), SCENARIO(total_as_receive_count),
              SCENARIO(block_of_another_type), SCENARIO(root_alone), SCENARIO(receive_left_over), SCENARIO(bad_rank),
              SCENARIO(bad_call_that_is_not_wrapped), SCENARIO(called_too_late), SCENARIO(null_buffer), SCENARIO(aborted),
              SCENARIO(aborted_by_handler), SCENARIO(exited))
