#include "watch/python_trace.h"

#include "base/next_symbol.h"
#include "base/process.h"
#include "signals/actions.h"
#include "signals/dispatcher.h"
#include "stack/python.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  WAKE = SIGURG, /* which gdb passes on without a word, and which does nothing by default */
  EVENT_CALL = 0,
  EVENT_LINE = 2,
  EVENT_RETURN = 3,
  EVENTS_BETWEEN_CHECKS = 1 << 21,
  ATTEMPTS = 3,
};

typedef int tracer(void *object, void *frame, int event, void *argument);

static struct {
  int (*is_initialized)(void);
  int (*add_pending_call)(int (*)(void *), void *);
  void *(*main_interpreter)(void);
  void *(*newest_thread)(void *interpreter);
  void *(*older_thread)(void *thread);
  void *(*this_thread)(void);
  void *(*become_thread)(void *thread);
  int (*holds_gil)(void);
  void (*clear_error)(void);
  int (*add_audit_hook)(int (*)(const char *event, void *arguments, void *), void *);
  void (*trace_this_thread)(tracer *, void *);
  int (*trace_thread)(void *thread, tracer *, void *); /* from 3.9 to 3.12 */
  void (*trace_all_threads)(tracer *, void *);         /* from 3.12 */
} python;

volatile struct mpidbg_python_trace mpidbg_python_trace;
#define TRACE mpidbg_python_trace

static atomic_bool is_pending;
static bool is_starting;
static THREAD_LOCAL bool was_traced;
static uint64_t other_files[4096]; /* hashes of the questions that need not be asked again */

/* Frames that share an entry forget their lines, which costs at most a second stop. */
static struct latest_line {
  const void *frame;
  int line;
} latest_lines[256];

__attribute__((noinline)) void mpidbg_python_line(void) { __asm__ volatile("" ::: "memory"); }

/* A gdb that is killed leaves its breakpoint behind, and we would die of it. */
static bool has_debugger(void) {
  char status[1024];
  process_read(getpid(), "status", status, sizeof status);
  return !strstr(status, "\nTracerPid:\t0\n");
}

static enum mpidbg_reply ask(enum mpidbg_asking asking) {
  TRACE.asking = asking;
  TRACE.reply = MPIDBG_REPLY_NONE;
  /* gdb steps over its breakpoint if it has interrupted the thread just there. */
  for (int attempt = 0; attempt < ATTEMPTS && !TRACE.reply && has_debugger(); attempt++)
    mpidbg_python_line();
  if (!TRACE.reply)
    TRACE.generation = TRACE.line_count = TRACE.step_thread = 0;
  return TRACE.reply;
}

/* `line` is 0 for a step, which passes over whole files. */
static void ask_about(const struct python_frame *frame, int line) {
  struct python_text file = python_file(frame);
  uint64_t hash = hash_mix(TRACE.generation, line);
  for (size_t i = 0; i < file.bytes; i++)
    hash = hash_mix(hash, ((const unsigned char *)file.data)[i]);
  uint64_t *known = &other_files[hash % COUNT_OF(other_files)];
  if (*known != hash &&
      ask(line ? MPIDBG_ASKING_LINE : MPIDBG_ASKING_STEP) == MPIDBG_REPLY_OTHER_FILE)
    *known = hash;
}

static bool is_stepping(void) {
  static THREAD_LOCAL int tid;
  if (TRACE.step_thread && !tid)
    tid = process_thread_id();
  return TRACE.step_thread && TRACE.step_thread == tid;
}

/* Negative in a caller of the frame that is stepping, and positive in what that has called. */
static int depth_from_step(void) {
  return (int)python_stack(NULL, TRACE.step_depth + 1) - TRACE.step_depth;
}

/* Returns the one before. */
static int note_line(const void *frame, int line) {
  struct latest_line *latest =
      &latest_lines[hash_mix(0, (uintptr_t)frame) % COUNT_OF(latest_lines)];
  int previous = latest->frame == frame ? latest->line : 0;
  *latest = (struct latest_line){frame, line};
  return previous;
}

static bool enters_a_statement(int line, int previous) {
  for (unsigned i = 0; i < MIN(TRACE.line_count, MPIDBG_PYTHON_LINES); i++) {
    int first = TRACE.first_lines[i];
    int last = TRACE.last_lines[i];
    if (last ? first <= line && line <= last && (previous < first || last < previous)
             : line == first)
      return true;
  }
  return false;
}

static void on_line(const void *frame_object) {
  struct python_frame frame;
  if (!python_stack(&frame, 1))
    return;
  int line = python_line(&frame);
  uint32_t generation = TRACE.generation;
  TRACE.previous_line = note_line(frame_object, line);
  if (enters_a_statement(line, TRACE.previous_line))
    ask_about(&frame, line);
  /* A step that began while the thread stood here is one from this line. */
  if (!is_stepping() || generation != TRACE.generation)
    return;
  int depth = depth_from_step();
  if (depth > 0 ? TRACE.steps_into : depth < 0 || line < TRACE.step_first || line > TRACE.step_last)
    ask_about(&frame, 0);
}

static void on_return(void) {
  int depth = is_stepping() ? depth_from_step() : 1;
  if (depth <= 0) {
    TRACE.step_depth += depth - 1;
    TRACE.step_first = TRACE.step_last = 0;
  }
}

static tracer trace;

static void trace_one_thread(void *thread) {
  if (python.trace_thread) {
    if (python.trace_thread(thread, trace, NULL) != 0)
      python.clear_error();               /* an audit hook has refused */
  } else if (!python.trace_all_threads) { /* 3.8 can trace only the current one */
    void *own = python.become_thread(thread);
    python.trace_this_thread(trace, NULL);
    python.become_thread(own);
  }
}

/* A thread that has another tracer, such as pdb's or coverage's, keeps it. */
static void start_tracing(void) {
  bool has_other = false;
  is_starting = true;
  for (void *thread = python.newest_thread(python.main_interpreter()); thread;
       thread = python.older_thread(thread)) {
    void *present = python_tracer(thread);
    has_other |= present && present != (void *)trace;
    if (!present)
      trace_one_thread(thread);
  }
  if (!python.trace_thread && python.trace_all_threads && !has_other)
    python.trace_all_threads(trace, NULL);
  else if (!python_tracer(python.this_thread()))
    python.trace_this_thread(trace, NULL);
  is_starting = false;
}

/* A thread's state is made by the one that starts it, or by compiled code that calls back. */
static void follow_new_thread(void) {
  static void *untraceable;
  void *newest = python.newest_thread(python.main_interpreter());
  if (newest == untraceable || python_tracer(newest))
    return;
  start_tracing();
  untraceable = python_tracer(newest) ? NULL : newest;
}

void python_trace_before_thread(void) {
  if (UNLIKELY(TRACE.generation) && was_traced && python.is_initialized() && python.holds_gil())
    follow_new_thread();
}

static int trace(void *object, void *frame, int event, void *argument) {
  static uint32_t events;
  (void)object, (void)argument;
  if (++events % EVENTS_BETWEEN_CHECKS == 0 && TRACE.generation)
    ask(MPIDBG_ASKING_NOTHING);
  if (!TRACE.generation) {
    python.trace_this_thread(NULL, NULL);
  } else if (event == EVENT_LINE) {
    was_traced = true;
    follow_new_thread();
    on_line(frame);
  } else if (event == EVENT_CALL) {
    note_line(frame, 0);
  } else if (event == EVENT_RETURN) {
    on_return();
  }
  return 0;
}

static void ask_for_start(void);

/* A program that traces for a while, as doctest does, then puts back None and not us. */
static int on_audit(const char *event, void *arguments, void *unused) {
  (void)arguments, (void)unused;
  if (TRACE.generation && !is_starting && strcmp(event, "sys.settrace") == 0)
    ask_for_start();
  return 0;
}

static int start_when_safe(void *unused) {
  static bool has_hook;
  (void)unused;
  is_pending = false;
  if (!TRACE.generation)
    return 0;
  if (!has_hook && python.add_audit_hook(on_audit, NULL) != 0)
    python.clear_error();
  has_hook = true;
  memset(latest_lines, 0, sizeof latest_lines);
  start_tracing();
  return 0;
}

static void ask_for_start(void) {
  if (TRACE.generation && python.is_initialized() && !atomic_exchange(&is_pending, true))
    is_pending = python.add_pending_call(start_when_safe, NULL) == 0;
}

/* Py_AddPendingCall() needs no GIL. gdb sends the signal only to a rank that is not traced, so the
 * thread that we have interrupted is not taking our last call off that queue. */
static bool claim(const siginfo_t *info, ucontext_t *context) {
  if (info->si_code != SI_TKILL || info->si_pid == getpid())
    return !action_has_handler(actions_get(WAKE));
  ask_for_start();
  /* Only the main thread runs that call. If it waits for other threads, this makes it look. */
  if (is_pending)
    context_interrupt_call(context, SYS_futex, FUTEX_CMD_MASK, FUTEX_WAIT_BITSET);
  return true;
}

void python_trace_init(void) {
  static const struct signal_client client = {.claim = claim};
  if (!python_present)
    return;
  bool complete = true;
#define FIND(field, name) (complete &= (python.field = any_symbol(name)) != NULL)
  FIND(is_initialized, "Py_IsInitialized"), FIND(add_pending_call, "Py_AddPendingCall");
  FIND(main_interpreter, "PyInterpreterState_Main"), FIND(this_thread, "PyThreadState_Get");
  FIND(newest_thread, "PyInterpreterState_ThreadHead"), FIND(older_thread, "PyThreadState_Next");
  FIND(clear_error, "PyErr_Clear"), FIND(trace_this_thread, "PyEval_SetTrace");
  FIND(become_thread, "PyThreadState_Swap"), FIND(holds_gil, "PyGILState_Check");
  FIND(add_audit_hook, "PySys_AddAuditHook");
#undef FIND
  python.trace_thread = any_symbol("_PyEval_SetTrace");
  python.trace_all_threads = any_symbol("PyEval_SetTraceAllThreads");
  if (complete) {
    clients_register(SIGNAL_CLIENT_PYTHON, &client);
    dispatcher_intercept(SIGNAL_CLIENT_PYTHON, SIGNAL_BIT(WAKE));
  }
}
