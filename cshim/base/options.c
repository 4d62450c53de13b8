#include "base/options.h"

#include <stdlib.h>

#define AS_NAME(name, setter) "MPIDBG_" #name,
static const char *const variables[] = {MPIDBG_OPTIONS(AS_NAME)};

const char *option_variable(enum option option) { return variables[option]; }

const char *option_value(enum option option) { return getenv(variables[option]); }
