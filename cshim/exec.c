/* Keeps the shim loaded when a script or `mpirun -x` sets an LD_PRELOAD of its own.
 *
 * These run after vfork() too, so they use nothing but the stack. Unsetting LD_PRELOAD or
 * MPIDBG_JOB is how a program opts out.
 */
#include "shim.h"

#include <dlfcn.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

enum { MOST_VARIABLES = 4096, LONGEST_PRELOAD = 8192 };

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
  if (launch->spawn)
    return (launch->search_path ? next_spawnp : next_spawn)(launch->pid, launch->file,
                                                            launch->actions, launch->attributes,
                                                            launch->arguments, environment);
  return (launch->search_path ? next_execvpe : next_execve)(launch->file, launch->arguments,
                                                            environment);
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int start_preloaded(const struct launch *launch, char *const *environment) {
  if (!next_execve)
    resolve();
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
    return start(launch, environment);
  char joined[strlen(preload) + strlen(shim_path) + 2];
  stpcpy(stpcpy(stpcpy(stpcpy(joined, PRELOAD), shim_path), ":"), preload + strlen(PRELOAD));
  char *changed[count + 1];
  for (size_t i = 0; i <= count; i++)
    changed[i] = environment[i] == preload ? joined : environment[i];
  return start(launch, changed);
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
