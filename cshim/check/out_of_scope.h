/* Buffers on the stack whose function returns while they are in flight. Callers hold the lock. */
#ifndef MPIDBG_CHECK_OUT_OF_SCOPE_H
#define MPIDBG_CHECK_OUT_OF_SCOPE_H

#include "stack/trace.h"

/* If the buffer's frame has returned, reports that, drops its claim and returns true. */
bool check_scope(uint32_t buffer, const struct trace *now, uint32_t site);

#endif
