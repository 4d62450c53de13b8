/* Reads the options of contract/options.h from the environment. Nothing is cached, since a script
 * opts out by unsetting MPIDBG_JOB. */
#ifndef MPIDBG_BASE_OPTIONS_H
#define MPIDBG_BASE_OPTIONS_H

#include "base/shim.h"
#include "contract/options.h"

#define AS_ENUMERATOR(name, setter) OPTION_##name,
enum option { MPIDBG_OPTIONS(AS_ENUMERATOR) };
#undef AS_ENUMERATOR

/* The name of its variable. */
const char *option_variable(enum option option);

/* NULL if it is not set. */
const char *option_value(enum option option);

static inline bool option_is_set(enum option option) { return option_value(option); }

/* As getenv(), for the environment of a program that is about to start. */
const char *variable_in(char *const *environment, const char *name);

#endif
