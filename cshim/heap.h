#ifndef MPIDBG_HEAP_H
#define MPIDBG_HEAP_H

#include "shim.h"

/* Whether the program's free() comes through the shim. */
bool heap_is_visible(void);

#endif
