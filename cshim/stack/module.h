/* The table of the executable and libraries that call sites lie in. A record is complete before any
 * site names it, and never changes. Readers turn the offsets into source lines. */
#ifndef MPIDBG_STACK_MODULE_H
#define MPIDBG_STACK_MODULE_H

#include "base/ranges.h"

void modules_init(void);

const struct mpidbg_module *module_at(uint32_t index);

/* Turns addresses into the frame words of contract/state.h, in place. Takes the lock itself,
 * because the loader's own lock must come first. */
void modules_locate(uint64_t *addresses, unsigned count);

/* The loaded segment that holds the address. Not under the lock. */
struct range module_segment(const void *address);

#endif
