/* Two ranks write different data to the same bytes, in each of the ways to write.
 * A comment gives the kind that leads with its line, the variant, and the marker of the finding's second line. */
#include "file_scenes.h"

static void separate_opens(void) {
  MPI_File file = open_file(MPI_COMM_SELF, rank ? "separate" : "./separate");
  MPI_File_write(file, own, 1, MPI_DOUBLE, IGNORE); // finds io-conflict plain
  MPI_File_close(&file);
}

static void one_byte(MPI_File file) {
  char line[400];
  memset(line, 'a' + rank, sizeof line);
  MPI_File_write_at(file, 3 + rank * 398, line, 399, MPI_CHAR, IGNORE); // finds io-conflict plain
}

static void one_element_of_many(MPI_File file) {
  MPI_File_seek(file, rank * (CELLS - 1) * sizeof(double), MPI_SEEK_SET);
  MPI_File_write_all(file, own, CELLS, MPI_DOUBLE, IGNORE); // finds io-conflict plain
}

static void one_field_of_a_header(MPI_File file) {
  int header[200] = {[77] = rank};
  MPI_File_write_at(file, 0, header, 200, MPI_INT, IGNORE); // finds io-conflict plain
}

static void ghost_layers(MPI_File file) {
  MPI_Datatype half = half_of_cube(2, 1);
  MPI_File_set_view(file, 100, MPI_DOUBLE, half, "native", MPI_INFO_NULL);
  MPI_File_write_all(file, own, 1, half, IGNORE); // finds io-conflict plain
  MPI_Type_free(&half);
}

static void pointer_in_a_view(MPI_File file) {
  view_every_other(file, rank * 2 * sizeof(double));
  MPI_File_write(file, own, 5, MPI_DOUBLE, IGNORE);
  view_every_other(file, 0);
  MPI_File_seek(file, rank * 9, MPI_SEEK_SET);
  for (int turn = 0; turn < 5; turn++)
    MPI_File_write(file, own, 2, MPI_DOUBLE, IGNORE); // finds io-conflict plain
}

static void still_pending(MPI_File file) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0)
    MPI_File_iwrite_at(file, 0, own, 10, MPI_DOUBLE, &request); // finds io-conflict plain after_barrier
  MPI_Barrier(WORLD);
  if (rank == 1)
    MPI_File_write_at(file, 72, own, 1, MPI_DOUBLE, IGNORE); // after_barrier
  MPI_Wait(&request, IGNORE);
}

static void split(MPI_File file) {
  MPI_File_write_at_all_begin(file, rank * 64, own, 9, MPI_DOUBLE); // finds io-conflict plain
  MPI_File_write_at_all_end(file, own, IGNORE);
}

static void steps_too_close(MPI_File file) {
  for (int step = 0; step < 2; step++)
    MPI_File_write_at_all(file, (step + rank) * 80, own, 10, MPI_DOUBLE, IGNORE); // finds io-conflict plain
}

static void in_the_middle(MPI_File file) {
  MPI_File_write_at(file, rank * 12345 * 8, own, rank ? 1 : CELLS, MPI_DOUBLE, IGNORE); // finds io-conflict plain
}

static void after_warming_up(MPI_File file) {
  for (int turn = 0; turn < 2000; turn++)
    MPI_File_write_at(file, (2 * turn + rank) * 8, own + turn, 1, MPI_DOUBLE, IGNORE);
  for (int turn = 0; turn < 1000000; turn++)
    MPI_Send(own, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD);
  MPI_File_write_at(file, 1 << 20, own, 1, MPI_DOUBLE, IGNORE); // finds io-conflict plain
}

static void all(void) {
  void (*const faults[])(MPI_File) = {
      one_byte, one_element_of_many, one_field_of_a_header, ghost_layers,    pointer_in_a_view, still_pending,
      split,    steps_too_close,     in_the_middle,         after_warming_up};
  fill();
  MPI_Barrier(WORLD);
  separate_opens();
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
    MPI_File file = open_file(WORLD, "results");
    faults[i](file);
    MPI_File_close(&file);
  }
}

SCENARIO_MAIN(SCENARIO(all))
