#include "job.h"

#include "rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* A copy, as daemons overwrite their environment. */
static char directory[PATH_MAX - 64];
static bool is_elsewhere; /* on another node than `mpidbg run`, and without a folder so far */

static bool is_usable(void) {
  struct stat status;
  return lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         !(status.st_mode & 077);
}

bool job_is_on(void) {
  const char *name = directory[0] ? NULL : getenv("MPIDBG_JOB");
  if (name && strlen(name) < sizeof directory) {
    strcpy(directory, name);
    is_elsewhere = !is_usable() && getenv("MPIDBG_HOSTS");
    if (is_elsewhere && job_launcher_rank() >= 0)
      rendezvous_announce(); /* so that the reader starts while the program loads */
  }
  return is_elsewhere || is_usable();
}

const char *job_directory(void) {
  if (job_is_on() && is_elsewhere)
    rendezvous_wait(directory, sizeof directory);
  is_elsewhere = false;
  return is_usable() ? directory : NULL;
}

void job_notice(const char *topic, const char *detail) {
  char path[PATH_MAX];
  if (!job_directory())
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
  int fd = job_directory() ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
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

static int first_number(const char *one, const char *second, const char *third) {
  if (getenv(one))
    return number_from(one);
  return number_from(getenv(second) ? second : third);
}

bool job_is_launcher(void) {
  static const char *const names[] = {"mpirun", "mpiexec", "orterun", "orted",          "prterun",
                                      "prte",   "prted",   "srun",    "hydra_pmi_proxy"};
  size_t length = strcspn(program_invocation_short_name, ".");
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (strlen(names[i]) == length && !strncmp(program_invocation_short_name, names[i], length))
      return true;
  return false;
}

int job_launcher_rank(void) {
  return first_number("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK");
}

int job_launcher_size(void) {
  int size = first_number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS");
  return job_launcher_rank() >= 0 ? MAX(size, 1) : 1;
}

/* MPICH names no job, but its proxies on all nodes are given the address of one launcher. */
static void name_by_proxy(pid_t proxy, char *text, size_t bytes) {
  static const char option[] = "--control-port";
  char words[512] = "";
  snprintf(words, sizeof words, "/proc/%d/cmdline", proxy);
  int fd = open(words, O_RDONLY | O_CLOEXEC);
  ssize_t length = fd < 0 ? 0 : read(fd, words, sizeof words - 1);
  const char *found = length > 0 ? memmem(words, length, option, sizeof option) : NULL;
  if (found)
    snprintf(text, bytes, "pmi %.*s", (int)(words + length - found - sizeof option),
             found + sizeof option);
  else
    snprintf(text, bytes, "pmi %d", proxy);
  if (fd >= 0)
    close(fd);
}

void job_world(char *text, size_t bytes) {
  struct ucred server;
  socklen_t length = sizeof server;
  if (getenv("PMIX_NAMESPACE"))
    /* Open MPI 4 draws 16 bits for its namespace, so its launcher's address must help. */
    snprintf(text, bytes, "%s %s", getenv("PMIX_NAMESPACE"),
             getenv("OMPI_MCA_orte_hnp_uri") ? getenv("OMPI_MCA_orte_hnp_uri") : "");
  else if (getenv("PMI_JOBID")) /* Slurm's */
    snprintf(text, bytes, "pmi job %s", getenv("PMI_JOBID"));
  else if (getsockopt(number_from("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &server, &length) == 0)
    name_by_proxy(server.pid, text, bytes);
  else if (getenv("SLURM_STEP_ID") && getenv("SLURM_JOB_ID") && getenv("SLURM_PROCID"))
    snprintf(text, bytes, "slurm %s.%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"));
  else if (job_launcher_rank() >= 0 || getenv("PMI_PORT"))
    snprintf(text, bytes, "parent %d", getppid());
  else
    snprintf(text, bytes, "alone %d", getpid());
}

/* Tells an MPI job that never reached the shim from a program that has no MPI. */
__attribute__((constructor)) static void announce_launch(void) {
  if (job_launcher_rank() == 0 && job_is_on() && !is_elsewhere)
    job_notice("launched", "rank");
}
