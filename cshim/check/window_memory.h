/* The memory that a program gives to a window: it has to be there, and to last as long. */
#ifndef MPIDBG_CHECK_WINDOW_MEMORY_H
#define MPIDBG_CHECK_WINDOW_MEMORY_H

#include "base/shim.h"

/* The program gives that heap block back. Takes the lock itself. */
void window_memory_release(const void *block, void *pc);

#endif
