/* For --no-aslr. A process on another node does not descend from `mpidbg run`, and so still has its
 * addresses randomised. It switches that off, and starts again. */
#include "base/options.h"

#include <limits.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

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
