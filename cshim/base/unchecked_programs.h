/* Tells `mpidbg run` of a program that may use MPI and will have no state, at the moment that is
 * known. run/unchecked_steps.py reads these messages, and decides.
 *
 * A message is its length in two bytes, and then texts that each end in a NUL: the topic, a detail,
 * the pid, the current folder, the program and as many of its arguments as fit. It goes into a FIFO
 * in the job's folder, or from another node into a file in the shared one.
 */
#ifndef MPIDBG_BASE_UNCHECKED_PROGRAMS_H
#define MPIDBG_BASE_UNCHECKED_PROGRAMS_H

#include "base/shim.h"

#include <sys/types.h>

struct program {
  const char *file;
  char *const *arguments;
  char *const *environment;
  bool search_path;
};

/* Of this process. */
void unchecked_tell(const char *topic, const char *detail);

/* The same, and with a notice in the job's folder: why this process has no state file. */
void unchecked_notice(const char *topic, const char *detail);

/* Of a program that is started as `pid`, if there is reason to. Uses nothing but the stack. */
void unchecked_consider(const struct program *program, pid_t pid);

/* Before system() or popen(), which start their shell past our execve(). */
void unchecked_consider_shell(void);

#endif
