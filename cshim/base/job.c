#include "base/job.h"

#include "base/launcher.h"
#include "base/options.h"
#include "base/rendezvous.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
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

bool job_shares_namespace(const char *kind) {
  char path[PATH_MAX];
  char ours[48] = "";
  char readers[48] = "";
  snprintf(path, sizeof path, "%s/%s.notice", directory, kind);
  if (readlink(path, readers, sizeof readers - 1) <= 0)
    return true;
  snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
  return readlink(path, ours, sizeof ours - 1) <= 0 || strcmp(ours, readers) == 0;
}

/* Under other process ids, the reader would watch and signal the wrong processes. */
static void leave_if_apart(void) {
  if (!job_shares_namespace("pid"))
    strcpy(directory, "/none");
}

bool job_is_on(void) {
  const char *name = directory[0] ? NULL : option_value(OPTION_JOB);
  if (name && strlen(name) < sizeof directory) {
    strcpy(directory, name);
    is_elsewhere = !is_usable() && option_is_set(OPTION_HOSTS);
    leave_if_apart();
    if (is_elsewhere)
      snprintf(shared_directory, sizeof shared_directory, "%s", option_value(OPTION_HOSTS));
    if (is_elsewhere && launcher_rank() >= 0)
      rendezvous_announce(); /* so that the reader starts while the program loads */
  }
  return is_elsewhere || is_usable();
}

const char *job_directory(void) {
  if (job_is_on() && is_elsewhere) {
    rendezvous_wait(directory, sizeof directory);
    leave_if_apart();
  }
  is_elsewhere = false;
  return is_usable() ? directory : NULL;
}

const char *job_shared_directory(void) { return shared_directory[0] ? shared_directory : NULL; }

void job_leave_notice(const char *topic, const char *detail) {
  char path[PATH_MAX];
  if (!job_directory())
    return;
  snprintf(path, sizeof path, "%s/%s.notice", directory, topic);
  /* A short link needs no block of the disk, which may be the very thing that ran out. */
  int ignored = symlink(detail, path);
  (void)ignored;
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

/* Tells an MPI job that never reached the shim from a program that has no MPI. */
__attribute__((constructor)) static void announce_launch(void) {
  if (job_is_on() && !is_elsewhere && launcher_rank() == 0)
    job_leave_notice("launched", "rank");
}
