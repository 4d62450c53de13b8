/* Lines marked `finds` pile handles up. Those marked `kept` show only under --leaks. */
#include <mpi.h>
#include <stdlib.h>

enum { STEPS = 300, BLOCKS = 40 };

static int numbers[STEPS + 1];

static void add(void *in, void *out, int *count, MPI_Datatype *type) {}

static MPI_Datatype row_of(int length) {
  MPI_Datatype row;
  MPI_Type_contiguous(length, MPI_INT, &row); // kept
  MPI_Type_commit(&row);
  return row;
}

/* Each handle is made when it is first needed, and at once used often enough to get a plan. */
static void sweep(void) {
  static MPI_Datatype cache[STEPS];
  static MPI_Request requests[STEPS];
  for (int i = 0; i < STEPS; i++) {
    if (!cache[i]) {
      MPI_Request request;
      cache[i] = row_of(i + 1);
      MPI_Send_init(numbers, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request); // kept
      requests[i] = request;
    }
    for (int repeat = 0; repeat < 6; repeat++) {
      MPI_Bcast(numbers, 1, cache[i], 0, MPI_COMM_SELF);
      MPI_Start(&requests[i]);
      MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
  }
}

/* Nothing comes back to these. */
static void set_up(void) {
  static MPI_Datatype types[STEPS];
  static MPI_Comm levels[STEPS];
  for (int i = 0; i < STEPS; i++)
    types[i] = row_of(i + 1);
  for (int i = 0; i < STEPS; i++) {
    MPI_Comm_dup(MPI_COMM_SELF, &levels[i]); // kept
    MPI_Bcast(numbers, 1, types[0], 0, levels[i]);
  }
}

static void step(int turn) {
  MPI_Comm comm;
  MPI_Group all, again, some;
  MPI_Op op;
  MPI_Info info;
  MPI_Request request;
  MPI_Datatype *faces = malloc(BLOCKS * sizeof *faces); /* lost with their object */
  MPI_Comm_dup(MPI_COMM_SELF, &comm);                   // finds handle-leak
  if (turn % 2)
    MPI_Comm_free(&comm);
  MPI_Comm_group(MPI_COMM_WORLD, &again);
  MPI_Comm_group(MPI_COMM_WORLD, &all);   // finds handle-leak
  MPI_Group_incl(all, 1, numbers, &some); // finds handle-leak
  MPI_Group_free(&again);
  MPI_Op_create(add, 1, &op);                                                    // finds handle-leak
  MPI_Info_create(&info);                                                        // finds handle-leak
  MPI_Send_init(numbers, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request); // finds handle-leak
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < BLOCKS; i++) {
    MPI_Type_vector(2, 1, 2, MPI_INT, &faces[i]); // finds handle-leak
    MPI_Type_commit(&faces[i]);
  }
  for (int i = 0; i < BLOCKS; i++)
    MPI_Bcast(numbers, 1, faces[i], 0, MPI_COMM_SELF);
}

int main(int argc, char **argv) {
  static MPI_Datatype rows[STEPS], spare[STEPS], history[STEPS];
  static MPI_Request requests[STEPS];
  MPI_Comm once;
  MPI_Win window; /* empty, or UCX would assert in MPI_Finalize */
  MPI_File file;
  int *base;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &once);                                                   // kept
  MPI_Win_allocate(0, 4, MPI_INFO_NULL, once, &base, &window);                           // kept
  MPI_File_open(once, "scratch", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file); // kept
  set_up();
  for (int turn = 0; turn < 2; turn++)
    sweep();
  for (int i = 0; i < STEPS; i++)
    rows[i] = row_of(i + 1);
  for (int i = 0; i < STEPS; i++)
    MPI_Type_contiguous(i + 1, MPI_INT, &spare[i]); // kept
  for (int i = 0; i < STEPS; i++) {
    MPI_Request request;
    MPI_Send_init(numbers, 1, MPI_INT, MPI_PROC_NULL, 0, once, &request); // kept
    requests[i] = request;
  }
  MPI_Startall(STEPS, requests);
  MPI_Waitall(STEPS, requests, MPI_STATUSES_IGNORE);
  for (int turn = 0; turn < STEPS; turn++) {
    step(turn);
    MPI_Bcast(numbers, 1, rows[turn], 0, once);
    MPI_Type_contiguous(2, MPI_INT, &history[turn]);
  }
  for (int turn = 0; turn < STEPS; turn++)
    MPI_Type_free(&history[turn]);
  return MPI_Finalize();
}
