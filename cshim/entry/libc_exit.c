/* The program's calls that end the process. */
#include "base/next_symbol.h"
#include "crash/crash.h"
#include "watch/watch.h"

#include <stdlib.h>
#include <unistd.h>

FIND_NEXT(exit)
FIND_NEXT(quick_exit)
FIND_NEXT(_exit)

static _Noreturn void end_by(void (*next)(int), int status) {
  crash_note_exit(status);
  next(status);
  __builtin_unreachable();
}

EXPORT void exit(int status) {
  if (crash_may_be_runtime_error(status)) {
    bool paused = recording && watch_is_on() && watch_pause();
    crash_if_runtime_error(status, __builtin_return_address(0));
    if (paused)
      watch_resume();
  }
  end_by(NEXT(exit), status);
}

EXPORT void quick_exit(int status) { end_by(NEXT(quick_exit), status); }
EXPORT void _exit(int status) { end_by(NEXT(_exit), status); }
EXPORT void _Exit(int status) { end_by(NEXT(_exit), status); }
