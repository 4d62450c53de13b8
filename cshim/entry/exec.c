/* Keeps the shim loaded when a script or `mpirun -x` sets an LD_PRELOAD of its own, and
 * when Open MPI starts its daemons over ssh.
 *
 * These run after vfork() too, so they use nothing but the stack. Unsetting LD_PRELOAD or
 * MPIDBG_JOB is how a program opts out.
 */
#include "base/options.h"
#include "base/rendezvous.h"
#include "base/unchecked_programs.h"
#include "signals/masks.h"

#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

enum { MOST_VARIABLES = 4096, LONGEST_PRELOAD = 8192, LONGEST_WORD = 16384 };

static const char *shim_path;
static __typeof__(&execve) next_execve, next_execvpe;
static __typeof__(&posix_spawn) next_spawn, next_spawnp;

__attribute__((constructor)) static void resolve(void) {
  Dl_info ours;
  if (dladdr(&shim_path, &ours))
    shim_path = ours.dli_fname;
  next_execvpe = dlsym(RTLD_NEXT, "execvpe");
  next_spawn = dlsym(RTLD_NEXT, "posix_spawn");
  next_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
  next_execve = dlsym(RTLD_NEXT, "execve");
}

struct launch {
  const char *file;
  char *const *arguments;
  bool search_path;
  bool spawn;
  pid_t *pid;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
};

static int start(const struct launch *launch, char *const *environment) {
  uint64_t revealed = masks_reveal();
  int result = 0;
  if (launch->spawn)
    result = (launch->search_path ? next_spawnp : next_spawn)(launch->pid, launch->file,
                                                              launch->actions, launch->attributes,
                                                              launch->arguments, environment);
  else
    result = (launch->search_path ? next_execvpe : next_execve)(launch->file, launch->arguments,
                                                                environment);
  masks_conceal(revealed);
  return result;
}

static int start_and_tell(const struct launch *launch, char *const *environment) {
  struct program program = {launch->file, launch->arguments, environment, launch->search_path};
  if (!launch->spawn)
    unchecked_consider(&program, getpid());
  int result = start(launch, environment);
  if (launch->spawn && result == 0)
    unchecked_consider(&program, launch->pid ? *launch->pid : 0);
  return result;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A process on another node does not descend from `mpidbg run`, and may have to start again. */
__attribute__((constructor(101))) static void fix_addresses(int count, char **arguments,
                                                            char **environment) {
  int present = count > 0 && option_is_set(OPTION_NO_ASLR) ? personality(0xffffffff) : -1;
  if (present >= 0 && !(present & ADDR_NO_RANDOMIZE) && !getauxval(AT_SECURE) &&
      getauxval(AT_BASE) && personality(present | ADDR_NO_RANDOMIZE) >= 0) {
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
      syscall(SYS_execve, program, arguments, environment);
  }
}

static bool is_remote_shell(const char *file) {
  const char *name = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
  return strcmp(name, "ssh") == 0 || strcmp(name, "rsh") == 0;
}

/* Every setting that could do this may be the user's or the site's already. The words suit any
 * login shell, and start the daemon even where the file cannot be seen. */
static int start_over_ssh(const struct launch *launch, char *const *environment) {
  const char *folder = option_value(OPTION_HOSTS);
  size_t count = 0;
  size_t place = 0;
  for (; launch->arguments[count]; count++)
    place = !place && rendezvous_find_daemon(launch->arguments[count]) ? count : place;
  if (!place || !folder || strpbrk(folder, "'!\n") || count > MOST_VARIABLES)
    return start(launch, environment);
  const char *word = launch->arguments[place];
  const char *daemon = rendezvous_find_daemon(word);
  char longer[LONGEST_WORD];
  char *arguments[count + 1];
  memcpy(arguments, launch->arguments, sizeof arguments);
  if (snprintf(longer, sizeof longer,
               "%.*ssh -c '[ -r \"$0\" ] && . \"$0\"; exec \"$@\"' '%s/settings' %s",
               (int)(daemon - word), word, folder, daemon) < (int)sizeof longer)
    arguments[place] = longer;
  struct launch changed = *launch;
  changed.arguments = arguments;
  return start(&changed, environment);
}

static int start_preloaded(const struct launch *launch, char *const *environment) {
  if (!next_execve)
    resolve();
  if (launch->file && launch->arguments && is_remote_shell(launch->file))
    return start_over_ssh(launch, environment);
  size_t count = 0;
  const char *preload = NULL;
  bool in_job = false;
  for (; environment && environment[count]; count++) {
    in_job |= starts_with(environment[count], "MPIDBG_JOB=");
    if (starts_with(environment[count], PRELOAD))
      preload = environment[count];
  }
  if (!in_job || !preload || !shim_path || strstr(preload, "libmpidbg") || count > MOST_VARIABLES ||
      strlen(preload) > LONGEST_PRELOAD)
    return start_and_tell(launch, environment);
  char joined[strlen(preload) + strlen(shim_path) + 2];
  stpcpy(stpcpy(stpcpy(stpcpy(joined, PRELOAD), shim_path), ":"), preload + strlen(PRELOAD));
  char *changed[count + 1];
  for (size_t i = 0; i <= count; i++)
    changed[i] = environment[i] == preload ? joined : environment[i];
  return start_and_tell(launch, changed);
}

EXPORT int execve(const char *file, char *const arguments[], char *const environment[]) {
  return start_preloaded(&(struct launch){.file = file, .arguments = arguments}, environment);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[]) {
  return start_preloaded(&(struct launch){file, arguments, .search_path = true}, environment);
}

EXPORT int execv(const char *file, char *const arguments[]) {
  return start_preloaded(&(struct launch){.file = file, .arguments = arguments}, environ);
}

EXPORT int execvp(const char *file, char *const arguments[]) {
  return start_preloaded(&(struct launch){file, arguments, .search_path = true}, environ);
}

EXPORT int posix_spawn(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const arguments[],
                       char *const environment[]) {
  return start_preloaded(&(struct launch){file, arguments, false, true, pid, actions, attributes},
                         environment);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const arguments[],
                        char *const environment[]) {
  return start_preloaded(&(struct launch){file, arguments, true, true, pid, actions, attributes},
                         environment);
}
