/* Call sites: short stacks, stored once each. These functions take the lock themselves, and return
 * 0 when the table is full. */
#ifndef MPIDBG_SITE_H
#define MPIDBG_SITE_H

#include "unwind_stack.h"

enum { MOST_SITES = 1 << 17 };

void sites_init(void);

/* `exact`: its first frame is an instruction that a signal stopped at. */
uint32_t site_of_stack(const struct stack *stack, bool exact);

/* The site with the thread's Python frames added, if it has any. */
uint32_t site_with_python(uint32_t native);

struct source_place {
  const char *file, *function;
  int line;
};

/* For a Python traceback. */
uint32_t site_of_places(const struct source_place *places, unsigned depth);

/* Unwinds, so it is for findings only. */
uint32_t site_here(uintptr_t pc);

#endif
