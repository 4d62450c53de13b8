#include "entry/exit_hooks.h"

#include "base/environment.h"
#include "crash/failure_order.h"
#include "record/observation.h"
#include "stack/site.h"
#include "watch/watch.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void report(struct mpidbg_observation seen, const char *text) {
  state_lock();
  observation_report_message(&seen, text);
  state_unlock();
}

static void on_process_exit(int status, void *unused) {
  (void)unused;
  if (!recording || self.locked || self.call || header->pid != getpid())
    return;
  bool paused = watch_is_on() && watch_pause();
  failure_note_exit(status);
  uint32_t site = site_here((uintptr_t)__builtin_return_address(0));
  report((struct mpidbg_observation){.kind = MPIDBG_OBSERVED_EXIT,
                                     .site = site,
                                     .details.exit = {status}},
         NULL);
  if (paused)
    watch_resume();
}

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

static int on_python_event(const char *event, void *arguments, void *unused) {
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
  bool paused = watch_is_on() && watch_pause();
  failure_note();
  environment_keep(); /* the program may have added to it */
  uint32_t site = site_of_traceback(python.item(arguments, TRACEBACK));
  report((struct mpidbg_observation){.kind = MPIDBG_OBSERVED_UNCAUGHT_EXCEPTION, .site = site},
         text);
  if (paused)
    watch_resume();
  return 0;
}

static void listen_to_python(void) {
  int (*is_initialized)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  int (*holds_gil)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Check");
  int (*add_hook)(__typeof__(&on_python_event), void *) = dlsym(RTLD_DEFAULT, "PySys_AddAuditHook");
  bool complete = is_initialized && holds_gil && add_hook;
#define FIND(field, name) (complete &= (python.field = dlsym(RTLD_DEFAULT, name)) != NULL)
  FIND(item, "PyTuple_GetItem"), FIND(attribute, "PyObject_GetAttrString");
  FIND(as_text, "PyObject_Str"), FIND(utf8, "PyUnicode_AsUTF8"), FIND(number, "PyLong_AsLong");
  FIND(drop, "Py_DecRef"), FIND(clear_error, "PyErr_Clear");
#undef FIND
  dlerror();
  if (complete && is_initialized() && holds_gil())
    add_hook(on_python_event, NULL);
}

void exit_hooks_init(void) {
  on_exit(on_process_exit, NULL);
  listen_to_python();
}
