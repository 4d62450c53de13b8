#include "base/rendezvous.h"

#include "base/options.h"
#include "base/process.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 20000, POLLS = 1500, DEEPEST = 64 };

/* NODE@JOB, or NODE@ if the way here was ssh. Hydra gives every rank its own node's Slurm
 * variables, so the outermost process that has them is the one to believe. */
static void name_node(char *entry, size_t bytes) {
  char node[256] = "";
  char unused[1];
  const char *job = getenv("SLURM_JOB_ID");
  pid_t pid = getpid();
  for (int depth = 0; job && pid && depth < DEEPEST; depth++) {
    if (!process_variable(pid, "SLURMD_NODENAME", node, sizeof node) && node[0] &&
        process_variable(pid, "SSH_CONNECTION", unused, sizeof unused))
      job = NULL;
    pid = (pid_t)process_stat(pid, STAT_PARENT);
  }
  if (!job || !node[0])
    gethostname(node, sizeof node - 1);
  snprintf(entry, bytes, "%s@%s", node, job ? job : "");
}

static bool name_entry(char *path, size_t bytes, const char *suffix) {
  static char entry[320];
  const char *folder = option_value(OPTION_HOSTS);
  if (!entry[0])
    name_node(entry, sizeof entry);
  return folder && (size_t)snprintf(path, bytes, "%s/%s%s", folder, entry, suffix) < bytes;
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

bool rendezvous_is_remote_shell(const char *file) {
  return !strcmp(after_last(file, '/'), "ssh") || !strcmp(after_last(file, '/'), "rsh");
}

/* If the word is how a launcher starts its daemon, where in it the daemon's path begins. Open MPI
 * may put shell commands before that, and Hydra may put it in quotes. */
static const char *find_daemon(const char *word) {
  static const char *const daemons[] = {"orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"};
  bool is_quoted = word[0] == '"';
  const char *path = is_quoted ? word : after_last(after_last(word, ' '), ';');
  const char *name = after_last(path + is_quoted, '/');
  for (size_t i = 0; i < COUNT_OF(daemons); i++) {
    size_t length = strlen(daemons[i]);
    if (!strncmp(name, daemons[i], length) && !strcmp(name + length, is_quoted ? "\"" : ""))
      return path;
  }
  return NULL;
}

/* Every launcher gives its daemon one of these, unlike a user's `ssh node pgrep orted -a`. */
static bool has_daemon_option(char *const *arguments) {
  static const char *const options[] = {"-mca", "--prtemca", "--control-port", "--upstream-host"};
  for (; *arguments; arguments++)
    for (size_t i = 0; i < COUNT_OF(options); i++)
      if (!strcmp(*arguments, options[i]))
        return true;
  return false;
}

/* Every setting that could do this may be the user's or the site's already. The words suit any
 * login shell, and start the daemon even where the file cannot be seen. */
size_t rendezvous_prepare_daemon(char *const *arguments, char *word, size_t bytes) {
  const char *folder = option_value(OPTION_HOSTS);
  if (!folder || strpbrk(folder, "'!\n") || !arguments[0])
    return 0;
  for (size_t place = 1; arguments[place]; place++) {
    const char *daemon = find_daemon(arguments[place]);
    if (!daemon || !has_daemon_option(arguments + place))
      continue;
    size_t length =
        snprintf(word, bytes, "%.*ssh -c '[ -r \"$0\" ] && . \"$0\"; exec \"$@\"' '%s/settings' %s",
                 (int)(daemon - arguments[place]), arguments[place], folder, daemon);
    return length < bytes ? place : 0;
  }
  return 0;
}
