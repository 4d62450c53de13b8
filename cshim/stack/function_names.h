/* Names the function at an address, also one that its file does not export. Slow. */
#ifndef MPIDBG_STACK_FUNCTION_NAMES_H
#define MPIDBG_STACK_FUNCTION_NAMES_H

#include "base/shim.h"

/* Empty if it has none, and cut off if it is long. */
void function_name(uintptr_t pc, char *name, size_t bytes);

#endif
