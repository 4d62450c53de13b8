/* What the unwinder tells the folders above it. See base/events.h. */
#ifndef MPIDBG_STACK_EVENTS_H
#define MPIDBG_STACK_EVENTS_H

#include "base/events.h"

/* A stack has code that the thread has not met before, perhaps of a new library. No lock. */
void on_new_code(void);

#endif
