#include "entry/mpi_own_aborts.h"

#include "base/elf_imports.h"
#include "crash/hold.h"
#include "entry/mpi_endings.h"
#include "mpi/binding.h"
#include "stack/module.h"
#include "stack/unwind.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

static int launcher;

/* The latest thing that MPI printed to stderr, and after how many calls of the thread's. */
static THREAD_LOCAL struct {
  char text[256];
  uint64_t calls;
} said;

static bool has_spoken_in_this_call(void) {
  return said.text[0] && self.record && said.calls == self.record->calls;
}

/* Rather than answering a signal, or the loss of its launcher. A failure in MPI_Init is left out,
 * since it often comes of another process that we know nothing about. */
static bool is_of_its_own_accord(void) {
  return recording && header->phase == MPIDBG_PHASE_RUNNING && header->pid == getpid() &&
         !self.locked && !self.is_mpi_thread && !hold_has_begun() && getppid() == launcher &&
         !stack_has_signal(NULL);
}

#ifdef MPICH_FAMILY
/* MPID_Abort() is hidden. It may ask the launcher to kill us and never reach exit(), but it first
 * prints "Abort(1) on node 0: Internal error". A failed assertion has been printed before that. */
static void hear(FILE *stream, const char *text, void *pc) {
  static const char announcement[] = "Abort(", assertion[] = "Assertion failed";
  if (stream != stderr || !recording || !self.record)
    return;
  int saved_errno = errno;
  bool has_asserted =
      has_spoken_in_this_call() && !strncmp(said.text, assertion, sizeof assertion - 1);
  const char *reason = strstr(text, ": ");
  if (reason && !strncmp(text, announcement, sizeof announcement - 1) && is_of_its_own_accord()) {
    ending_note_own_abort(0, has_asserted ? said.text : reason + 2, pc);
  } else if (!has_asserted) {
    strncpy(said.text, text, sizeof said.text - 1);
    said.calls = self.record->calls;
  }
  errno = saved_errno;
}

static int print(FILE *stream, const char *format, va_list arguments, void *pc) {
  char text[sizeof said.text] = "";
  va_list again;
  va_copy(again, arguments);
  vsnprintf(text, sizeof text, format, again);
  va_end(again);
  int printed = vfprintf(stream, format, arguments);
  hear(stream, text, pc);
  return printed;
}

/* What compilers make of its prints, with and without _FORTIFY_SOURCE. */
static int as_fputs(const char *text, FILE *stream) {
  int result = fputs(text, stream);
  hear(stream, text, __builtin_return_address(0));
  return result;
}

static int as_vfprintf(FILE *stream, const char *format, va_list arguments) {
  return print(stream, format, arguments, __builtin_return_address(0));
}

static int as_vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments) {
  (void)flag;
  return print(stream, format, arguments, __builtin_return_address(0));
}

static int as_fprintf(FILE *stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int printed = print(stream, format, arguments, __builtin_return_address(0));
  va_end(arguments);
  return printed;
}

static int as_fprintf_chk(FILE *stream, int flag, const char *format, ...) {
  (void)flag;
  va_list arguments;
  va_start(arguments, format);
  int printed = print(stream, format, arguments, __builtin_return_address(0));
  va_end(arguments);
  return printed;
}

static void listen_to_library(void) {
  imports_redirect_in(mpi.Comm_rank, "fputs", as_fputs);
  imports_redirect_in(mpi.Comm_rank, "vfprintf", as_vfprintf);
  imports_redirect_in(mpi.Comm_rank, "__vfprintf_chk", as_vfprintf_chk);
  imports_redirect_in(mpi.Comm_rank, "fprintf", as_fprintf);
  imports_redirect_in(mpi.Comm_rank, "__fprintf_chk", as_fprintf_chk);
}

/* A rank that aborts a communicator has the other members exit, without a word. */
static bool obeys_another_rank(void) { return !has_spoken_in_this_call(); }
#else
static void listen_to_library(void) {}
static bool obeys_another_rank(void) { return false; }
#endif

void own_aborts_init(void) {
  launcher = getppid();
  listen_to_library();
}

/* Whether a transport or a plug-in exits within the thread's call, rather than a callback. */
static bool is_beneath_mpi(uintptr_t pc) {
  struct call here;
  if (!self.call || !call_is_nested(&here))
    return false;
  struct stack stack;
  stack_take(&stack, pc);
  while (stack.depth && stack.frames[stack.depth - 1].sp > (uintptr_t)self.call)
    stack.depth--;
  struct range program = module_segment((void *)getauxval(AT_ENTRY));
  struct range caller = module_segment((void *)self.call->pc);
  return !stack_passes_through(&stack, program.low, program.high) &&
         !stack_passes_through(&stack, caller.low, caller.high);
}

void own_aborts_before_exit(int status, void *pc) {
  bool is_in_library = (int64_t)pc >= mpi.code.low && (int64_t)pc < mpi.code.high;
  if (!(is_in_library || (status && self.call)) || !is_of_its_own_accord())
    return;
  if (is_in_library ? !obeys_another_rank() : is_beneath_mpi((uintptr_t)pc))
    ending_note_own_abort(status, has_spoken_in_this_call() ? said.text : NULL, pc);
}
