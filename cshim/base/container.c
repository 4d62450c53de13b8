#include "base/container.h"

#include "base/job.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 10000, POLLS = 3000 };

void container_wait_for_reader(void) {
  int saved_errno = errno;
  if (job_directory() && !job_shares_namespace("mnt")) {
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/%d.leaving", job_directory(), getpid());
    int polls = symlink("soon", path) == 0 ? POLLS : 0;
    while (polls-- && lstat(path, &status) == 0 && job_is_supervised())
      usleep(POLL_MICROSECONDS);
  }
  errno = saved_errno;
}
