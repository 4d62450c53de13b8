#include "autopsy.h"

#include "incident.h"
#include "python.h"
#include "redzone.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unwind.h>

#if defined(__x86_64__)
#define REGISTERS(context) (((ucontext_t *)(context))->uc_mcontext.gregs)
#define PC(context) (REGISTERS(context)[REG_RIP])
#define SP(context) (REGISTERS(context)[REG_RSP])
enum { REGISTER_COUNT = REG_RIP + 1, PUSHED_BY_CALL = 8 };
#define RETURN_ADDRESS(context) (*(const uintptr_t *)SP(context))
#else
#define REGISTERS(context) (((ucontext_t *)(context))->uc_mcontext.regs) /* sp and pc follow */
#define PC(context) (((ucontext_t *)(context))->uc_mcontext.pc)
#define SP(context) (((ucontext_t *)(context))->uc_mcontext.sp)
enum { REGISTER_COUNT = 33, PUSHED_BY_CALL = 0 };
#define RETURN_ADDRESS(context) (REGISTERS(context)[30])
#endif

struct abort_message {
  unsigned size;
  char text[];
};

static struct abort_message **abort_message;
static void *abort_function;
static _Thread_local sigjmp_buf *rescue __attribute__((tls_model("initial-exec")));

/* Static, since the program's signal stack may be a small one. */
static struct {
  struct mpidbg_crash *crash;
  const siginfo_t *info;
  void *context;
  struct stack stack;
} subject;

void autopsy_init(void) {
  abort_message = dlsym(RTLD_NEXT, "__abort_msg");
  abort_function = dlsym(RTLD_NEXT, "abort");
  dlerror();
}

bool autopsy_is_in_abort(const void *context) {
  enum { NEAR = 5 };
  struct stack stack;
  stack_take(&stack, PC(context));
  for (unsigned i = 0; i < MIN(stack.depth, NEAR); i++)
    if (_Unwind_FindEnclosingFunction((void *)stack.frames[i].pc) == abort_function)
      return true;
  return false;
}

static const char *message(void) {
  return abort_message && *abort_message ? (*abort_message)->text : "";
}

bool autopsy_libc_gave_up(void) {
  const char *text = message();
  /* Test frameworks do catch a failed assert(), which quotes its condition. */
  return !strchr(text, '`') &&
         (strstr(text, "alloc") || strstr(text, "free") || strstr(text, "corrupt") ||
          strstr(text, "munmap") || strstr(text, "***"));
}

void autopsy_recover(const siginfo_t *info) {
  if (rescue && info->si_code > 0)
    siglongjmp(*rescue, 1);
}

static void attempt(void (*step)(void)) {
  static sigjmp_buf landing;
  if (!sigsetjmp(landing, true)) {
    rescue = &landing;
    step();
  }
  rescue = NULL;
}

static void take_origin(void) { incident_describe(&subject.crash->origin); }

static void take_stack(void) { stack_take(&subject.stack, PC(subject.context)); }

/* No unwinder knows the place that a bad pointer led to, so it starts as if that had returned. */
static void take_callers_stack(void) {
  uintptr_t caller = RETURN_ADDRESS(subject.context);
  if (!_Unwind_FindEnclosingFunction((void *)caller))
    return;
  PC(subject.context) = caller - 1;
  SP(subject.context) += PUSHED_BY_CALL;
  take_stack();
}

static void trace_stack(struct mpidbg_trace *trace) {
  uintptr_t pc = PC(subject.context);
  uintptr_t sp = SP(subject.context);
  const siginfo_t *info = subject.info;
  bool is_astray = (info->si_signo == SIGSEGV || info->si_signo == SIGBUS) && info->si_code > 0 &&
                   (uintptr_t)info->si_addr == pc;
  attempt(is_astray ? take_callers_stack : take_stack);
  PC(subject.context) = pc;
  SP(subject.context) = sp;
  struct stack *stack = &subject.stack;
  if (is_astray && stack->depth) {
    stack->frames[0].pc++;
    stack->depth = MIN(stack->depth + 1, MPIDBG_STACK_DEPTH);
    memmove(stack->frames + 1, stack->frames, (stack->depth - 1) * sizeof *stack->frames);
  }
  stack->frames[0] = (struct frame){pc, sp, NULL};
  stack->depth = MAX(stack->depth, 1);
  incident_trace(trace, stack);
}

static struct mpidbg_text copy_text(char *to, size_t room, struct python_text text) {
  struct mpidbg_text head = {MIN(text.bytes, room), text.unit};
  memcpy(to, text.data, head.bytes);
  return head;
}

static void take_python_stack(void) {
  struct python_frame frames[MPIDBG_PYTHON_DEPTH];
  struct mpidbg_crash *crash = subject.crash;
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
  strncpy(subject.crash->message, message(), sizeof subject.crash->message - 1);
}

void autopsy_perform(struct mpidbg_crash *crash, const siginfo_t *info, void *context) {
  struct rlimit limit = {0};
  subject.crash = crash;
  subject.info = info;
  subject.context = context;
  getrlimit(RLIMIT_STACK, &limit);
  crash->stack_limit = limit.rlim_cur;
  memcpy(crash->info, info, sizeof crash->info);
  memcpy(crash->registers, REGISTERS(context), REGISTER_COUNT * sizeof(uint64_t));
  attempt(take_origin);
  trace_stack(&crash->trace);
  attempt(take_python_stack);
  attempt(take_message);
  attempt(redzones_check_after_crash);
}
