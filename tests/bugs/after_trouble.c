/* after_trouble TROUBLE BUG: something legal that could blind the checks, and then "none", a "mismatch" or a "deadlock". */
#include <mpi.h>
#include <setjmp.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, values[8];
static jmp_buf recovery;
static MPI_Datatype pair;

static void jump_back(MPI_Comm *comm, int *code, ...) { longjmp(recovery, 1); }

static void make_trouble(const char *trouble) {
  MPI_Request request;
  MPI_File file;
  MPI_Errhandler handler;
  MPI_Datatype outer, part, element;
  MPI_Aint none;
  char name[MPI_MAX_DATAREP_STRING];
  if (!strcmp(trouble, "refused")) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Send(values, -1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Recv(values, 1, MPI_INT, 7, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
      MPI_Bcast(values, 1, MPI_INT, 7, WORLD);
  } else if (!strcmp(trouble, "jump")) {
    MPI_Comm_create_errhandler(jump_back, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(recovery))
      MPI_Send(values, 1, MPI_INT, 7, 0, WORLD);
  } else if (!strcmp(trouble, "no_file")) {
    MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  } else if (!strcmp(trouble, "cancel")) {
    int cancelled = 0;
    MPI_Status status;
    MPI_Isend(values, 1, MPI_INT, 1 - rank, 5, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    MPI_Sendrecv_replace(&cancelled, 1, MPI_INT, 1 - rank, 6, 1 - rank, 6, WORLD, MPI_STATUS_IGNORE);
    if (!cancelled)
      MPI_Recv(values, 1, MPI_INT, 1 - rank, 5, WORLD, MPI_STATUS_IGNORE);
  } else if (!strcmp(trouble, "freed")) {
    static int late;
    MPI_Irecv(&late, 1, MPI_INT, 1 - rank, 5, WORLD, &request); // freed
    MPI_Request_free(&request);
    MPI_Ssend(values, 1, MPI_INT, 1 - rank, 5, WORLD);
  } else if (!strcmp(trouble, "decode")) {
    MPI_Type_contiguous(2, pair, &outer);
    MPI_Type_get_contents(outer, 1, 0, 1, values, &none, &part);
    MPI_Type_free(&part);
    MPI_Type_free(&outer);
  } else if (!strcmp(trouble, "decode_first")) {
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_contiguous(2, pair, &outer);
    MPI_Type_get_contents(outer, 1, 0, 1, values, &none, &part);
    MPI_Type_commit(&pair);
    MPI_Type_free(&part);
  } else if (!strcmp(trouble, "view")) {
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_Type_vector(2, 1, 2, pair, &outer);
    MPI_Type_commit(&outer);
    MPI_File_set_view(file, 16 * rank, MPI_INT, outer, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, values, 1, pair, MPI_STATUS_IGNORE);
    MPI_File_get_view(file, &(MPI_Offset){0}, &element, &part, name);
    MPI_Type_free(&part);
    MPI_File_close(&file);
    MPI_Type_free(&outer);
  }
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  make_trouble(argv[1]);
  int is_mismatch = !strcmp(argv[2], "mismatch");
  if (!strcmp(argv[2], "deadlock"))
    MPI_Recv(values, 1, pair, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); // deadlock
  if (!strcmp(argv[2], "early") && rank == 0)
    MPI_Recv(values, 1, pair, 1, 0, WORLD, MPI_STATUS_IGNORE); // early
  if (is_mismatch && rank == 0)
    MPI_Send(values, 1, pair, 1, 0, WORLD);
  if (is_mismatch && rank == 1)
    MPI_Recv(values, 2, MPI_FLOAT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  if (strcmp(argv[2], "early") != 0)
    MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, is_mismatch && rank ? MPI_MAX : MPI_SUM, WORLD);
  MPI_Finalize();
}
