/* Call sites: short stacks, stored once each and never reused. These functions take the lock
 * themselves, and return 0 when the table is full.
 *
 * A program can make stacks without end. Once there are many, recursion is folded, and stacks that
 * differ from known ones only far out are shortened. So a new line, or a new caller of an old one,
 * still finds room for its whole stack.
 *
 * A site is complete before any record names it, so a reader may keep what it has read for ever.
 */
#ifndef MPIDBG_STACK_SITE_H
#define MPIDBG_STACK_SITE_H

#include "stack/unwind.h"

/* Where a frame runs. */
struct code {
  uint64_t word;      /* as in contract/state.h */
  uintptr_t function; /* its start */
};

void sites_init(void);

const struct mpidbg_site *site_at(uint32_t index);

/* Turns the `word` of each from an address into a frame word. Not under the lock. */
void codes_locate(struct code *codes, unsigned count);

/* `kept` gets one bit for each of the frames that the site has. */
uint32_t site_of_codes(const struct code *codes, unsigned depth, uint32_t *kept);

/* `exact`: its first frame is an instruction that a signal stopped at. */
uint32_t site_of_stack(const struct stack *stack, bool exact);

/* With all its frames, however many sites there are. For callers that need only a few. */
uint32_t site_of_whole_stack(const struct stack *stack);

/* The site with the thread's Python frames added, if it has any. */
uint32_t site_with_python(uint32_t native);

/* With those Python frames, if any. These have a share of the table to themselves, so they never
 * cost an MPI call its stack. */
uint32_t site_of_allocation(const struct stack *unwound, const struct mpidbg_python_frame *lines,
                            unsigned python_depth);

struct source_place {
  const char *file, *function;
  int line;
};

/* For a Python traceback. */
uint32_t site_of_places(const struct source_place *places, unsigned depth);

/* Unwinds, so it is for findings only. */
uint32_t site_here(uintptr_t pc);

/* The site that has only its innermost frame in each module or Python file. Under the lock. */
uint32_t site_line(uint32_t site);

#endif
