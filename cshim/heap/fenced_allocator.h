/* Gets the memory for fenced blocks (see fence.h) from the process's own allocator, whose limits
 * and hooks so apply to it as before.
 *
 * Such a block does not start where the allocator's does, so it must never reach the allocator past
 * the shim. The last four functions see to that.
 */
#ifndef MPIDBG_HEAP_FENCED_ALLOCATOR_H
#define MPIDBG_HEAP_FENCED_ALLOCATOR_H

#include "heap/fence.h"

#include <link.h>

struct block_request {
  size_t bytes;
  size_t alignment; /* a power of two, or 0 for that of malloc() */
  bool is_zeroed;
  void *old; /* whose contents it is to get, as from realloc() */
  size_t old_bytes;
  const struct stack *stack;
};

/* False, with nothing done, if it is for the allocator alone. Otherwise `block` is what the program
 * gets, with room for its red zone. Its fence, if it has one, is still to be raised. */
bool fenced_allocate(struct block_request request, void **block);

/* While this is on, the thread's new blocks are the shim's own, and get no fences. */
void fenced_overlook_thread(bool is_on);

/* What to give to the allocator's free() for this block. */
void *fenced_release(void *block);

/* At the start. Stops fences being made if the program may use more of its allocator than we wrap.
 */
void fenced_look_for_other_entries(void);

/* Binds a library that was opened with RTLD_DEEPBIND, as part of `root`, to the shim's free(). */
void fenced_redirect_library(const struct dl_phdr_info *object, void *root);

/* The shim's function in place of the allocator's; any other symbol as it is. */
void *fenced_redirect_symbol(void *symbol);
bool fenced_may_redirect(const char *name);

#endif
