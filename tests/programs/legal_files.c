/* Writes that share bytes, or seem to, and have only one possible result. */
#include "file_scenes.h"

static void same_data(MPI_File file) {
  MPI_File_write_at(file, 0, "header", 7, MPI_CHAR, IGNORE);
  for (int shared = 1, start = 1; shared < 3000; start += 2 * shared + 70, shared *= 3) {
    int first = start + rank * 33;
    MPI_File_write_at(file, first * sizeof(double), by_place + first, 33 + shared, MPI_DOUBLE, IGNORE);
  }
}

static void same_ghost_layers(MPI_File file) {
  for (int axis = 0; axis < 3; axis++) {
    MPI_Datatype half = half_of_cube(axis, 2);
    MPI_File_set_view(file, 4, MPI_DOUBLE, half, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, by_place, 1, half, IGNORE);
    MPI_Type_free(&half);
  }
}

static void same_data_in_another_order(MPI_File file) {
  MPI_Datatype backwards;
  MPI_Type_create_indexed_block(4, 1, (int[]){3, 2, 1, 0}, MPI_INT, &backwards);
  MPI_Type_commit(&backwards);
  if (rank)
    MPI_File_write_at(file, 0, (int[]){4, 3, 2, 1}, 1, backwards, IGNORE);
  else
    MPI_File_write_at(file, 0, (int[]){1, 2, 3, 4}, 4, MPI_INT, IGNORE);
  MPI_Type_free(&backwards);
}

static void interleaved(MPI_File file) {
  MPI_Request request;
  view_every_other(file, rank * 2 * sizeof(double));
  for (int count = 0; count < 20; count++)
    MPI_File_write(file, own, count, MPI_DOUBLE, IGNORE);
  MPI_File_iwrite(file, own, 7, MPI_DOUBLE, &request);
  MPI_Wait(&request, IGNORE);
  MPI_File_write_all_begin(file, own, 3, MPI_DOUBLE);
  MPI_File_write_all_end(file, own, IGNORE);
}

/* Each starts where the other's pointer will end. */
static void touching(MPI_File file) {
  view_every_other(file, 8);
  MPI_File_seek(file, rank * 45, MPI_SEEK_SET);
  for (int count = 0; count < 10; count++)
    MPI_File_write(file, own, count, MPI_DOUBLE, IGNORE);
}

static void in_turns(MPI_File file) {
  MPI_Request request;
  if (rank)
    MPI_Recv(NULL, 0, MPI_INT, other, 0, WORLD, IGNORE);
  MPI_File_iwrite_at(file, 0, own, 100, MPI_DOUBLE, &request);
  MPI_Wait(&request, IGNORE);
  if (!rank)
    MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
  for (int turn = 0; turn < 4; turn++) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
    MPI_File_write_at_all_begin(file, (turn + rank) % 2 * 800, own, 100, MPI_DOUBLE);
    MPI_File_write_at_all_end(file, own, IGNORE);
  }
}

static void atomic(MPI_File file) {
  MPI_File_set_atomicity(file, 1);
  MPI_File_write_at(file, 0, own, 10, MPI_DOUBLE, IGNORE);
}

static void shared_pointer(MPI_File file) {
  MPI_File_write_ordered(file, own, 10, MPI_DOUBLE, IGNORE);
  MPI_File_write_shared(file, own, 10, MPI_DOUBLE, IGNORE);
}

static void write_alone(const char *name) {
  MPI_File file = open_file(MPI_COMM_SELF, name);
  MPI_File_write(file, own, 10, MPI_DOUBLE, IGNORE);
  MPI_File_close(&file);
}

/* The word that orders them passes while neither has the file open. */
static void separate_opens(void) {
  MPI_Barrier(WORLD);
  write_alone(rank ? "one" : "other");
  MPI_File_delete(rank ? "one" : "other", MPI_INFO_NULL);
  write_alone(rank ? "third" : "fourth");
  MPI_Barrier(WORLD);
  if (rank)
    MPI_Recv(NULL, 0, MPI_INT, other, 0, WORLD, IGNORE);
  write_alone("by_message");
  if (!rank)
    MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
  for (int turn = 0; turn < 4; turn++) {
    MPI_Barrier(WORLD);
    if (turn % 2 == rank)
      write_alone("by_barrier");
  }
}

static void all(void) {
  void (*const scenes[])(MPI_File) = {same_data, same_ghost_layers, same_data_in_another_order, interleaved, touching, in_turns,
                                      atomic,    shared_pointer};
  fill();
  separate_opens();
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
    MPI_File file = open_file(WORLD, "results");
    scenes[i](file);
    MPI_File_close(&file);
  }
}

/* To ask ROMIO for the pointer at each of these writes would take many minutes. */
static void far_into_a_view(void) {
  MPI_File file = open_file(WORLD, "results");
  view_every_other(file, rank * 2 * sizeof(double));
  MPI_File_seek(file, 20000000, MPI_SEEK_SET);
  for (int turn = 0; turn < 20000; turn++)
    MPI_File_write(file, own, 1, MPI_DOUBLE, IGNORE);
  MPI_File_set_size(file, 0);
  MPI_File_close(&file);
}

SCENARIO_MAIN(SCENARIO(all), SCENARIO(far_into_a_view))
