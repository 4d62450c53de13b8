/* The program's calls that end the process, and the one with which Fortran's runtime says why. */
#include "base/next_symbol.h"
#include "crash/crash.h"
#include "crash/fortran_errors.h"
#include "entry/mpi_own_aborts.h"

#include <stdlib.h>
#include <unistd.h>

FIND_NEXT(exit)
FIND_NEXT(quick_exit)
FIND_NEXT(_exit)
FIND_NEXT(writev)

static _Noreturn void end_by(void (*next)(int), int status, void *pc) {
  own_aborts_before_exit(status, pc);
  crash_note_exit(status);
  next(status);
  __builtin_unreachable();
}

EXPORT void exit(int status) {
  crash_if_runtime_error(status, __builtin_return_address(0));
  end_by(NEXT(exit), status, __builtin_return_address(0));
}

EXPORT void quick_exit(int status) {
  end_by(NEXT(quick_exit), status, __builtin_return_address(0));
}
EXPORT void _exit(int status) { end_by(NEXT(_exit), status, __builtin_return_address(0)); }
EXPORT void _Exit(int status) { end_by(NEXT(_exit), status, __builtin_return_address(0)); }

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
  if (fd != STDERR_FILENO)
    return NEXT(writev)(fd, parts, count);
  ssize_t written = NEXT(writev)(fd, parts, count);
  if (written > 0)
    fortran_note_message(parts, count, written);
  return written;
}
