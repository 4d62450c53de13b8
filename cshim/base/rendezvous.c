#include "base/rendezvous.h"

#include "base/options.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 20000, POLLS = 1500 };

static bool name_entry(char *path, size_t bytes, const char *suffix) {
  char host[256] = "";
  const char *folder = option_value(OPTION_HOSTS);
  const char *job = getenv("SLURM_JOB_ID");
  const char *node = job ? getenv("SLURMD_NODENAME") : NULL;
  gethostname(host, sizeof host - 1);
  return folder && (size_t)snprintf(path, bytes, "%s/%s@%s%s", folder, node ? node : host,
                                    job ? job : "", suffix) < bytes;
}

bool rendezvous_announce(void) {
  static char path[PATH_MAX];
  return name_entry(path, sizeof path, "") && (symlink("here", path) == 0 || errno == EEXIST);
}

void rendezvous_wait(char *directory, size_t bytes) {
  static char path[PATH_MAX];
  for (int i = 0; i < POLLS && name_entry(path, sizeof path, ".folder"); i++) {
    ssize_t length = readlink(path, directory, bytes - 1);
    if (length > 0)
      directory[length] = '\0';
    if (length > 0 || !rendezvous_announce())
      return;
    usleep(POLL_MICROSECONDS);
  }
}

const char *rendezvous_find_daemon(const char *word) {
  const char *last = strrchr(word, ' ') ? strrchr(word, ' ') + 1 : word;
  last = strrchr(last, ';') ? strrchr(last, ';') + 1 : last;
  const char *name = strrchr(last, '/') ? strrchr(last, '/') + 1 : last;
  return strcmp(name, "orted") == 0 || strcmp(name, "prted") == 0 ? last : NULL;
}
