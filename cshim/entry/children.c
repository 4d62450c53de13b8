/* libc's ways to start a program that go past our execve() and posix_spawn(). The program must
 * inherit the signal mask that its parent set, and not the one that we keep. */
#include "base/next_symbol.h"
#include "base/unchecked_programs.h"
#include "signals/masks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

FIND_NEXT(system)
FIND_NEXT(popen)

/* Only for calls that were linked against libc's, as a library may have a variable of that name. */
#if defined(__x86_64__)
__asm__(".symver mpidbg_system, system@GLIBC_2.2.5");
#else
__asm__(".symver mpidbg_system, system@GLIBC_2.17");
#endif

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
