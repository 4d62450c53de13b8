#include "crash/fortran_errors.h"

#include "stack/function_names.h"
#include "stack/unwind.h"

#include <stdio.h>

#define ERROR_STOP "ERROR STOP"

/* Since gfortran 9, the runtime prints an error with one writev(). The program's own output and the
 * backtrace go by write(). */
static THREAD_LOCAL char message[512];

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

void fortran_note_message(const struct iovec *parts, int count, size_t written) {
  static const char footer[] = "\nCould not print backtrace";
  size_t length = sizeof footer - 1;
  if (MIN(parts->iov_len, written) >= length && !memcmp(parts->iov_base, footer, length))
    return;
  size_t kept = 0;
  for (int i = 0; i < count; i++) {
    size_t bytes = MIN(parts[i].iov_len, MIN(written, sizeof message - 1) - kept);
    if (bytes)
      memcpy(message + kept, parts[i].iov_base, bytes);
    kept += bytes;
  }
  message[kept] = '\0';
}

/* Many have an exported name and an inner one, and compilers add endings. */
static bool is_named(const char *function, const char *name) {
  static const char *const prefixes[] = {"_gfortran_", "_gfortrani_"};
  for (size_t i = 0; i < COUNT_OF(prefixes); i++)
    if (starts_with(function, prefixes[i]) && starts_with(function + strlen(prefixes[i]), name))
      return true;
  return false;
}

const char *fortran_error(uintptr_t pc, int status) {
  static const char *const reporters[] = {"exit_error", "runtime_error", "os_error",
                                          "generate_error", "error_stop"};
  enum { NEAR = 2 }; /* exit_error() has no name in a stripped library, but its caller has */
  struct stack stack;
  char function[48];
  bool is_error = false;
  stack_take(&stack, pc);
  for (unsigned depth = 0; depth < MIN(stack.depth, NEAR); depth++) {
    function_name(stack.frames[depth].pc - 1, function, sizeof function);
    for (size_t i = 0; i < COUNT_OF(reporters); i++)
      is_error |= is_named(function, reporters[i]);
    if (is_named(function, "error_stop_numeric"))
      snprintf(message, sizeof message, ERROR_STOP " %d", status);
    else if (is_named(function, "error_stop") && !starts_with(message, ERROR_STOP))
      strcpy(message, ERROR_STOP); /* a quiet one */
  }
  return is_error ? message : NULL;
}
