/* MPI sessions: sessions SCENARIO. With "hang" or "mismatch" it is wrong on purpose. */
#include <mpi.h>
#include <string.h>

static int use_session(const char *scenario) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  MPI_Request requests[3];
  int rank, out = 1, in[2] = {0};
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "solver", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  MPI_Comm_rank(comm, &rank);
  if (!strcmp(scenario, "hang"))
    MPI_Recv(in, 1, MPI_INT, 1 - rank, 9, comm, MPI_STATUS_IGNORE); // hang
  MPI_Irecv(in, 1, MPI_INT, 1 - rank, 0, comm, &requests[0]);
  MPI_Isend(&out, 1, MPI_INT, 1 - rank, 0, comm, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Allreduce(&out, in + 1, 1, MPI_INT, rank && !strcmp(scenario, "mismatch") ? MPI_MAX : MPI_SUM, comm); // mismatch
  MPI_Comm_free(&comm);
  if (strcmp(scenario, "left_open") != 0)
    MPI_Session_finalize(&session);
  return in[0] != 1;
}

int main(int argc, char **argv) {
  int has_world = !strcmp(argv[1], "within") || !strcmp(argv[1], "left_open");
  int wrong = 0;
  if (!strcmp(argv[1], "before")) {
    wrong = use_session(argv[1]);
    has_world = 1;
  }
  if (has_world)
    MPI_Init(&argc, &argv);
  wrong |= use_session(argv[1]);
  if (!strcmp(argv[1], "twice"))
    wrong |= use_session(argv[1]);
  if (has_world)
    MPI_Finalize();
  return wrong;
}
