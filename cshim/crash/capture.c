#include "crash/capture.h"

#include "base/next_symbol.h"
#include "heap/redzone.h"
#include "stack/damage.h"
#include "stack/frame_rules.h"
#include "stack/incident.h"
#include "stack/python.h"

#include <setjmp.h>
#include <sys/resource.h>

struct abort_message {
  unsigned size;
  char text[];
};

static struct abort_message **abort_message;
static void *abort_function;
static THREAD_LOCAL sigjmp_buf *recovery;

/* Static, since the program's signal stack may be a small one. */
static struct {
  struct mpidbg_crash *crash;
  const siginfo_t *info;
  ucontext_t *context;
  const char *message;
  struct stack stack;
} crashed;

void capture_init(void) {
  abort_message = next_symbol("__abort_msg");
  abort_function = next_symbol("abort");
}

bool capture_is_in_abort(const ucontext_t *context) {
  enum { NEAR = 5 };
  struct stack stack;
  stack_take_at(&stack, context, false);
  for (unsigned i = 0; i < MIN(stack.depth, NEAR); i++)
    if (function_at(stack.frames[i].pc - 1) == (uintptr_t)abort_function)
      return true;
  return false;
}

static const char *libc_message(void) {
  return abort_message && *abort_message ? (*abort_message)->text : "";
}

bool capture_libc_found_corruption(void) {
  const char *text = libc_message();
  /* Test frameworks do catch a failed assert(), which quotes its condition. */
  return !strchr(text, '`') &&
         (strstr(text, "alloc") || strstr(text, "free") || strstr(text, "corrupt") ||
          strstr(text, "munmap") || strstr(text, "***"));
}

void capture_recover(const siginfo_t *info) {
  if (recovery && info->si_code > 0)
    siglongjmp(*recovery, 1);
}

static void attempt(void (*step)(void)) {
  static sigjmp_buf landing;
  if (!sigsetjmp(landing, true)) {
    recovery = &landing;
    step();
  }
  recovery = NULL;
}

static void take_origin(void) { incident_describe(&crashed.crash->origin); }

static void take_stack(void) {
  const siginfo_t *info = crashed.info;
  uintptr_t pc = context_pc(crashed.context);
  bool is_astray = (info->si_signo == SIGSEGV || info->si_signo == SIGBUS) && info->si_code > 0 &&
                   (uintptr_t)info->si_addr == pc;
  stack_take_at(&crashed.stack, crashed.context, is_astray);
  incident_trace(&crashed.crash->trace, &crashed.stack);
  damage_describe(&crashed.crash->damage, &crashed.stack);
}

static void take_stack_of_exit(void) {
  stack_take(&crashed.stack, (uintptr_t)crashed.info->si_addr);
  incident_trace(&crashed.crash->trace, &crashed.stack);
  damage_describe(&crashed.crash->damage, &crashed.stack);
  crashed.crash->registers[CONTEXT_REGISTERS - 2] = crashed.stack.frames[0].sp;
  crashed.crash->registers[CONTEXT_REGISTERS - 1] = crashed.stack.frames[0].pc;
}

static struct mpidbg_text copy_text(char *to, size_t room, struct python_text text) {
  struct mpidbg_text head = {MIN(text.bytes, room), text.unit};
  memcpy(to, text.data, head.bytes);
  return head;
}

static void take_python_stack(void) {
  struct python_frame frames[MPIDBG_PYTHON_DEPTH];
  struct mpidbg_crash *crash = crashed.crash;
  unsigned depth = python_stack(frames, COUNT_OF(frames));
  for (; crash->python_depth < depth; crash->python_depth++) {
    const struct python_frame *frame = &frames[crash->python_depth];
    struct mpidbg_python_place *place = &crash->python[crash->python_depth];
    place->file_head = copy_text(place->file, sizeof place->file, python_file(frame));
    place->function_head =
        copy_text(place->function, sizeof place->function, python_function(frame));
    place->line = python_line(frame);
  }
}

static void take_message(void) {
  const char *message = crashed.message ? crashed.message : libc_message();
  strncpy(crashed.crash->message, message, sizeof crashed.crash->message - 1);
}

void capture_crash(struct mpidbg_crash *crash, const siginfo_t *info, ucontext_t *context,
                   const char *message) {
  struct rlimit limit = {0};
  crashed.crash = crash;
  crashed.info = info;
  crashed.context = context;
  crashed.message = message;
  getrlimit(RLIMIT_STACK, &limit);
  crash->machine = CONTEXT_MACHINE;
  crash->stack_limit = limit.rlim_cur;
  crash->stack_top = stack_top();
  crash->earlier_damage = *damage_noted();
  memcpy(crash->info, info, sizeof crash->info);
  if (context)
    memcpy(crash->registers, context_registers(context), CONTEXT_REGISTERS * sizeof(uint64_t));
  attempt(take_origin);
  attempt(context ? take_stack : take_stack_of_exit);
  attempt(take_python_stack);
  attempt(take_message);
  attempt(redzones_check_after_crash);
}
