/* Puts the value of SITE_LOGIN wherever a report could pick it up. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void crash(const char *login, const char *database) {
  char copy[16], header[200];
  const char *branch = "the main branch";
  snprintf(copy, sizeof copy, "%s", login);
  snprintf(header, sizeof header, "Authorization: for this site, Bearer %s", login);
  setenv("LATE", database + strlen("postgres://ann:"), 1);
  const char *late = getenv("LATE");
  if (late && *branch)
    abort();
}

int main(int argc, char **argv) {
  MPI_Comm named;
  int value;
  MPI_Init(&argc, &argv);
  if (!strcmp(argv[1], "crash"))
    crash(getenv("SITE_LOGIN"), argv[2]);
  MPI_Comm_dup(MPI_COMM_WORLD, &named);
  MPI_Comm_set_name(named, getenv("SITE_LOGIN"));
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, named, &request);
  MPI_Finalize();
}
