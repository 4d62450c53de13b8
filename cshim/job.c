#include "job.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

const char *job_directory(void) {
  static char directory[PATH_MAX - 64]; /* a copy, as daemons overwrite their environment */
  struct stat status;
  const char *name = directory[0] ? NULL : getenv("MPIDBG_JOB");
  if (name && strlen(name) < sizeof directory)
    strcpy(directory, name);
  return lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                 !(status.st_mode & 077)
             ? directory
             : NULL;
}

void job_notice(const char *topic, const char *detail) {
  const char *directory = job_directory();
  char path[PATH_MAX];
  if (!directory)
    return;
  snprintf(path, sizeof path, "%s/%s.notice", directory, topic);
  /* A short link needs no block of the disk, which may be the very thing that ran out. */
  int ignored = symlink(detail, path);
  (void)ignored;
}

enum mpidbg_level job_level(void) {
  const char *name = getenv("MPIDBG_JOB") ? getenv("MPIDBG_LEVEL") : NULL;
  if (!name || strcmp(name, "record") == 0)
    return MPIDBG_LEVEL_RECORD;
  return strcmp(name, "watch") == 0 ? MPIDBG_LEVEL_WATCH : MPIDBG_LEVEL_CHECK;
}

bool job_under_valgrind(void) {
  const char *preloaded = getenv("LD_PRELOAD");
  return preloaded && strstr(preloaded, "vgpreload");
}

bool job_is_supervised(void) {
  const char *directory = job_directory();
  int fd = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0;
  if (fd >= 0)
    close(fd);
  return locked;
}

uint64_t job_start_time(void) {
  enum { FIELD = 22 };
  char text[1024] = "";
  int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
  ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
  if (fd >= 0)
    close(fd);
  const char *at = length > 0 ? strrchr(text, ')') : NULL;
  for (int field = 2; at && field < FIELD; field++)
    at = strchr(at + 1, ' ');
  return at ? strtoull(at, NULL, 10) : 0;
}

static int number_from(const char *variable) {
  const char *text = getenv(variable);
  return text ? (int)strtol(text, NULL, 10) : -1;
}

int job_launcher_rank(void) {
  static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  for (size_t i = 0; i < COUNT_OF(variables); i++)
    if (getenv(variables[i]))
      return number_from(variables[i]);
  return -1;
}

void job_world(char *text, size_t bytes) {
  struct ucred server;
  socklen_t length = sizeof server;
  if (getenv("PMIX_NAMESPACE"))
    /* Open MPI 4 draws 16 bits for its namespace, so its launcher's address must help. */
    snprintf(text, bytes, "%s %s", getenv("PMIX_NAMESPACE"),
             getenv("OMPI_MCA_orte_hnp_uri") ? getenv("OMPI_MCA_orte_hnp_uri") : "");
  else if (getsockopt(number_from("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &server, &length) == 0)
    snprintf(text, bytes, "pmi %d", server.pid); /* MPICH names no job, but has one proxy each */
  else if (getenv("SLURM_STEP_ID") && getenv("SLURM_JOB_ID") && getenv("SLURM_PROCID"))
    snprintf(text, bytes, "slurm %s.%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"));
  else if (job_launcher_rank() >= 0 || getenv("PMI_PORT"))
    snprintf(text, bytes, "parent %d", getppid());
  else
    snprintf(text, bytes, "alone %d", getpid());
}

/* Tells an MPI job that never reached the shim from a program that has no MPI. */
__attribute__((constructor)) static void announce_launch(void) {
  if (job_launcher_rank() == 0)
    job_notice("launched", "rank");
}
