#include "base/options.h"

#include <stdlib.h>

#define AS_NAME(name, setter) "MPIDBG_" #name,
static const char *const variables[] = {MPIDBG_OPTIONS(AS_NAME)};

const char *option_variable(enum option option) { return variables[option]; }

const char *option_value(enum option option) { return getenv(variables[option]); }

const char *variable_in(char *const *environment, const char *name) {
  for (; environment && *environment; environment++)
    if (!strncmp(*environment, name, strlen(name)) && (*environment)[strlen(name)] == '=')
      return *environment + strlen(name) + 1;
  return NULL;
}
