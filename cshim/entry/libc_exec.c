/* The program's calls that start another. They keep the shim loaded when a script or `mpirun -x`
 * sets an LD_PRELOAD of its own, and when Open MPI starts its daemons over ssh. The new program
 * inherits the signal mask that its parent set, and not the one that we keep.
 *
 * These run after vfork() too, so they use nothing but the stack. Unsetting LD_PRELOAD or
 * MPIDBG_JOB is how a program opts out.
 */
#include "base/next_symbol.h"
#include "base/options.h"
#include "base/rendezvous.h"
#include "base/unchecked_programs.h"
#include "entry/libc_versions.h"
#include "signals/masks.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_WORDS = 4096, LONGEST_PRELOAD = 8192, LONGEST_SSH_WORD = 16384 };

FIND_NEXT(execve)
FIND_NEXT(execvpe)
FIND_NEXT(posix_spawn)
FIND_NEXT(posix_spawnp)
FIND_NEXT(system)
FIND_NEXT(popen)

static const char *shim_path;

/* Early, like the others. */
__attribute__((constructor(101))) static void find_shim_path(void) {
  Dl_info ours;
  if (dladdr(&shim_path, &ours))
    shim_path = ours.dli_fname;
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
    result = (launch->search_path ? NEXT(posix_spawnp) : NEXT(posix_spawn))(
        launch->pid, launch->file, launch->actions, launch->attributes, launch->arguments,
        environment);
  else
    result = (launch->search_path ? NEXT(execvpe) : NEXT(execve))(launch->file, launch->arguments,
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

static size_t count_words(char *const *words) {
  size_t count = 0;
  while (words[count])
    count++;
  return count;
}

static __attribute__((noinline)) int start_over_ssh(struct launch launch,
                                                    char *const *environment) {
  size_t count = count_words(launch.arguments);
  char word[LONGEST_SSH_WORD];
  size_t place = rendezvous_prepare_daemon(launch.arguments, word, sizeof word);
  if (!place || count > MOST_WORDS)
    return start(&launch, environment);
  char *arguments[count + 1];
  launch.arguments = memcpy(arguments, launch.arguments, sizeof arguments);
  arguments[place] = word;
  return start(&launch, environment);
}

static int start_preloaded(const struct launch *launch, char *const *environment) {
  static const char prefix[] = "LD_PRELOAD=";
  if (!shim_path) /* only for a call from another library's constructor */
    find_shim_path();
  if (launch->file && launch->arguments && rendezvous_is_remote_shell(launch->file))
    return start_over_ssh(*launch, environment);
  size_t count = 0;
  const char *preload = NULL;
  for (; environment && environment[count]; count++)
    if (!strncmp(environment[count], prefix, strlen(prefix)))
      preload = environment[count]; /* the loader too takes the last */
  if (!preload || !shim_path || !variable_in(environment, option_variable(OPTION_JOB)) ||
      strstr(preload, "libmpidbg") || count > MOST_WORDS || strlen(preload) > LONGEST_PRELOAD)
    return start_and_tell(launch, environment);
  char joined[strlen(preload) + strlen(shim_path) + 2];
  stpcpy(stpcpy(stpcpy(stpcpy(joined, prefix), shim_path), ":"), preload + strlen(prefix));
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

/* libc's own versions of the rest would go past the wrappers above. */

EXPORT_AS(mpidbg_system, system, FIRST_GLIBC);
EXPORT int mpidbg_system(const char *command) {
  unchecked_consider_shell();
  uint64_t revealed = masks_reveal();
  int status = NEXT(system)(command);
  masks_conceal(revealed);
  return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
  unchecked_consider_shell();
  uint64_t revealed = masks_reveal();
  FILE *stream = NEXT(popen)(command, mode);
  masks_conceal(revealed);
  return stream;
}

static int execute_list(__typeof__(&execve) execute, const char *file, const char *first,
                        va_list *more, bool has_environment) {
  size_t count = 1;
  va_list counted;
  va_copy(counted, *more);
  for (const char *word = first; word; word = va_arg(counted, const char *))
    count++;
  va_end(counted);
  char *arguments[count];
  memset(arguments, 0, sizeof arguments);
  arguments[0] = (char *)first;
  for (size_t i = 1; i < count; i++)
    arguments[i] = va_arg(*more, char *);
  return execute(file, arguments, has_environment ? va_arg(*more, char **) : environ);
}

#define DEFINE_EXECUTE(name, execute, has_environment)                                             \
  EXPORT int name(const char *file, const char *first, ...) {                                      \
    va_list more;                                                                                  \
    va_start(more, first);                                                                         \
    int result = execute_list(execute, file, first, &more, has_environment);                       \
    va_end(more);                                                                                  \
    return result;                                                                                 \
  }

DEFINE_EXECUTE(execl, execve, false)
DEFINE_EXECUTE(execle, execve, true)
DEFINE_EXECUTE(execlp, execvpe, false)
