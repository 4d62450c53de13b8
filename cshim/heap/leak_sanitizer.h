/* LeakSanitizer takes our wrapper for the caller of malloc(). So it would report the loader's
 * blocks, which it spares without us. */
#ifndef MPIDBG_HEAP_LEAK_SANITIZER_H
#define MPIDBG_HEAP_LEAK_SANITIZER_H

#include "base/shim.h"

/* Whether the process has it. */
bool leak_sanitizer_init(void);

/* `frame` is the wrapper's. Asking for it gives the wrapper a frame pointer, which LeakSanitizer
 * also needs to find the callers that a user's suppressions name. */
void leak_sanitizer_spare(const void *block, void *const *frame);

#endif
