#include "crash/python_exception.h"

#include "base/environment.h"
#include "base/job.h"
#include "base/lock.h"
#include "base/next_symbol.h"
#include "crash/failure_order.h"
#include "mpi/events.h"
#include "record/observation.h"
#include "stack/incident.h"
#include "stack/python.h"
#include "stack/site.h"

#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

/* CPython's stable calls. The hook runs with the GIL, so they are all that it needs. */
static struct {
  void *(*item)(void *tuple, ssize_t position);
  void *(*attribute)(void *object, const char *name);
  void *(*as_text)(void *object);
  const char *(*utf8)(void *text);
  long (*number)(void *object);
  void (*drop)(void *object);
  void (*clear_error)(void);
} python;

/* Borrowed: the owner keeps it alive. NULL passes through. */
static void *attribute(void *owner, const char *name) {
  void *value = owner ? python.attribute(owner, name) : NULL;
  python.drop(value);
  python.clear_error();
  return value;
}

static const char *utf8(void *text) {
  const char *bytes = text ? python.utf8(text) : NULL;
  python.clear_error();
  return bytes ? bytes : "?";
}

static uint32_t site_of_traceback(void *traceback) {
  struct source_place places[MPIDBG_STACK_DEPTH];
  unsigned depth = 0;
  for (void *frame; (frame = attribute(traceback, "tb_frame"));
       traceback = attribute(traceback, "tb_next")) {
    void *code = attribute(frame, "f_code");
    void *line = python.attribute(traceback, "tb_lineno");
    /* The traceback runs outermost first. */
    depth = MIN(depth + 1, COUNT_OF(places));
    memmove(places + 1, places, (depth - 1) * sizeof *places);
    places[0] = (struct source_place){utf8(attribute(code, "co_filename")),
                                      utf8(attribute(code, "co_name")),
                                      line ? (int)python.number(line) : 0};
    python.drop(line);
    python.clear_error();
  }
  return site_of_places(places, depth);
}

/* The variables will be gone before anything else can look. So a file tells `mpidbg run` where the
 * traceback is, and is removed once they are read. We hold the GIL, so they stand still. */
static void show_variables(void *traceback) {
  enum { POLL_MICROSECONDS = 5000, MOST_POLLS = 600 };
  static bool is_shown; /* an interactive prompt reports every exception */
  if (is_shown || !python_present || !job_is_supervised())
    return;
  is_shown = true;
  uint64_t address = (uintptr_t)traceback;
  const char *path = incident_publish("raised", &address, sizeof address);
  for (int polls = 0; path && polls < MOST_POLLS && access(path, F_OK) == 0; polls++)
    usleep(POLL_MICROSECONDS);
}

static int audit_hook(const char *event, void *arguments, void *unused) {
  enum { TYPE = 1, VALUE, TRACEBACK };
  (void)unused;
  if (strcmp(event, "sys.excepthook") != 0 || !recording || self.locked)
    return 0;
  char text[300];
  void *name = python.attribute(python.item(arguments, TYPE), "__name__");
  python.clear_error();
  void *message = python.as_text(python.item(arguments, VALUE));
  python.clear_error();
  snprintf(text, sizeof text, "%s: %s", utf8(name), utf8(message));
  python.drop(name);
  python.drop(message);
  bool paused = false;
  on_shim_entered(&paused);
  failure_note();
  environment_keep(); /* the program may have added to it */
  show_variables(python.item(arguments, TRACEBACK));
  uint32_t site = site_of_traceback(python.item(arguments, TRACEBACK));
  struct mpidbg_observation seen = {.kind = MPIDBG_OBSERVED_UNCAUGHT_EXCEPTION, .site = site};
  state_lock();
  observation_report_message(&seen, text);
  state_unlock();
  on_shim_left(paused);
  return 0;
}

void python_exception_init(void) {
  int (*is_initialized)(void) = any_symbol("Py_IsInitialized");
  int (*holds_gil)(void) = any_symbol("PyGILState_Check");
  int (*add_hook)(__typeof__(&audit_hook), void *) = any_symbol("PySys_AddAuditHook");
  bool complete = is_initialized && holds_gil && add_hook;
#define FIND(field, name) (complete &= (python.field = any_symbol(name)) != NULL)
  FIND(item, "PyTuple_GetItem"), FIND(attribute, "PyObject_GetAttrString");
  FIND(as_text, "PyObject_Str"), FIND(utf8, "PyUnicode_AsUTF8"), FIND(number, "PyLong_AsLong");
  FIND(drop, "Py_DecRef"), FIND(clear_error, "PyErr_Clear");
#undef FIND
  if (complete && is_initialized() && holds_gil())
    add_hook(audit_hook, NULL);
}
