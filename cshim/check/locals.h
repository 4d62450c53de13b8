/* Buffers on the stack. Only the debug information knows where a local variable ends, so the shim
 * notes how far each site reaches into a frame, and readers compare. Callers hold the lock. */
#ifndef MPIDBG_CHECK_LOCALS_H
#define MPIDBG_CHECK_LOCALS_H

#include "record/buffer.h"

void locals_note(const struct call *call, const struct buffer_argument *argument,
                 const struct footprint *footprint);

#endif
