/* The allocator's wrappers, which chain to whichever allocator the process has. */
#ifndef MPIDBG_HEAP_ALLOCATOR_H
#define MPIDBG_HEAP_ALLOCATOR_H

#include "heap/blocks.h"

/* By itself, unless a library's constructor calls MPI_Init first. */
void heap_start(void);

/* Whether the program's free() comes through the shim. */
bool heap_is_visible(void);

/* Whether `delete` does, which an allocator such as jemalloc takes over. */
bool heap_sees_delete(void);

size_t heap_usable_bytes(void *block);

/* Asks the allocator whether it still has the block, in case a free() went past the shim. */
bool heap_confirms(struct block block);

/* Whether the allocator keeps bytes of its own after each block, so that no two ever touch. */
bool heap_separates_blocks(void);

#endif
