/* The program's own error handlers, each behind a relay that tells us of the error first: the
 * handler may take its time, or leave by longjmp or an exception, so that the call never returns.
 */
#include "record/errors.h"
#include "watch/watch.h"
#include "wrappers.h"

#include <stdarg.h>

#define EACH_SLOT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13)

typedef void handler(void *object, int *code, ...);

static void relay(unsigned slot, void *object, int *code, va_list more);

#define DEFINE_RELAY(slot)                                                                         \
  static void relay_##slot(void *object, int *code, ...) {                                         \
    va_list more;                                                                                  \
    va_start(more, code);                                                                          \
    relay(slot, object, code, more);                                                               \
    va_end(more);                                                                                  \
  }
#define NAME_RELAY(slot) relay_##slot,

EACH_SLOT(DEFINE_RELAY)

static handler *const relays[] = {EACH_SLOT(NAME_RELAY)};

enum { SLOTS = sizeof relays / sizeof *relays };

static handler *programs[SLOTS];

static void relay(unsigned slot, void *object, int *code, va_list more) {
  struct call here;
  if (recording && !self.locked && self.call && call_is_nested(&here)) {
    bool paused = watch_is_on() && watch_pause();
    errors_before_handler(self.call, *code);
    if (paused)
      watch_resume();
  }
  const char *call_name = va_arg(more, const char *); /* Open MPI passes one */
  programs[slot](object, code, call_name, NULL);
}

static handler *relay_for(handler *function) {
  unsigned slot = 0;
  if (!function || self.locked)
    return function;
  state_lock();
  while (slot < SLOTS && programs[slot] && programs[slot] != function)
    slot++;
  if (slot < SLOTS)
    programs[slot] = function;
  else
    note_gap(MPIDBG_GAP_HANDLERS);
  state_unlock();
  return slot < SLOTS ? relays[slot] : function;
}

#define WRAP_CREATE(Kind)                                                                          \
  WRAPPER(Kind##_create_errhandler, function, created) {                                           \
    return REAL(call, Kind##_create_errhandler)(                                                   \
        (__typeof__(function))relay_for((handler *)function), created);                            \
  }

WRAP_CREATE(Comm)
WRAP_CREATE(Win)
WRAP_CREATE(File)
