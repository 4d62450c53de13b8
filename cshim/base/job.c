#include "base/job.h"

#include "base/options.h"
#include "base/process.h"
#include "base/rendezvous.h"
#include "base/unchecked_programs.h"
#include "base/world.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A copy, as daemons overwrite their environment. */
static char directory[PATH_MAX - 64];
static char shared_directory[PATH_MAX / 4]; /* set only on another node than `mpidbg run` */
static bool is_elsewhere;                   /* on such a node, and without a folder so far */

static bool is_usable(void) {
  struct stat status;
  return lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         !(status.st_mode & 077);
}

bool job_is_on(void) {
  const char *name = directory[0] ? NULL : option_value(OPTION_JOB);
  if (name && strlen(name) < sizeof directory) {
    strcpy(directory, name);
    is_elsewhere = !is_usable() && option_is_set(OPTION_HOSTS);
    if (is_elsewhere)
      snprintf(shared_directory, sizeof shared_directory, "%s", option_value(OPTION_HOSTS));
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

const char *job_shared_directory(void) { return shared_directory[0] ? shared_directory : NULL; }

static void leave_notice(const char *topic, const char *detail) {
  char path[PATH_MAX];
  if (!job_directory())
    return;
  snprintf(path, sizeof path, "%s/%s.notice", directory, topic);
  /* A short link needs no block of the disk, which may be the very thing that ran out. */
  int ignored = symlink(detail, path);
  (void)ignored;
}

void job_notice(const char *topic, const char *detail) {
  leave_notice(topic, detail);
  unchecked_tell(topic, detail);
}

enum mpidbg_level job_level(void) {
  const char *name = option_is_set(OPTION_JOB) ? option_value(OPTION_LEVEL) : NULL;
  if (!name || strcmp(name, "record") == 0)
    return MPIDBG_LEVEL_RECORD;
  return strcmp(name, "watch") == 0 ? MPIDBG_LEVEL_WATCH : MPIDBG_LEVEL_CHECK;
}

bool job_is_supervised(void) {
  int fd = job_directory() ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0;
  if (fd >= 0)
    close(fd);
  return locked;
}

uint64_t job_start_time(void) { return process_stat(getpid(), STAT_START_TIME); }

bool job_is_launcher(void) {
  static const char *const names[] = {"mpirun", "mpiexec", "orterun", "orted",          "prterun",
                                      "prte",   "prted",   "srun",    "hydra_pmi_proxy"};
  size_t length = strcspn(program_invocation_short_name, ".");
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (strlen(names[i]) == length && !strncmp(program_invocation_short_name, names[i], length))
      return true;
  return false;
}

/* Every process asks, so the launcher is looked for only if the variables disagree. */
int job_launcher_rank(void) {
  static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  const char *agreed = NULL;
  bool is_plain = !getenv("PMI_PORT");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *text = getenv(names[i]);
    is_plain &= !text || !agreed || strcmp(text, agreed) == 0;
    agreed = text ? text : agreed;
  }
  if (is_plain)
    return agreed ? (int)strtol(agreed, NULL, 10) : -1;
  struct world world;
  world_find(&world);
  return world.rank;
}

int job_launcher_size(void) {
  struct world world;
  world_find(&world);
  return world.rank >= 0 ? MAX(world.size, 1) : 1;
}

static struct world joined;

void job_join_world(void) {
  world_find(&joined);
  world_claim_rank(&joined, directory);
}

void job_world(char *text, size_t bytes) {
  struct world world = joined;
  if (!world.name[0])
    world_find(&world);
  snprintf(text, bytes, "%s", world.name);
}

/* Tells an MPI job that never reached the shim from a program that has no MPI. */
__attribute__((constructor)) static void announce_launch(void) {
  if (job_is_on() && !is_elsewhere && job_launcher_rank() == 0)
    leave_notice("launched", "rank");
}
