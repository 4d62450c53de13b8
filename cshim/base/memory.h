/* The shim's own memory. It comes straight from the kernel: the program's heap may be damaged, and
 * MPI libraries patch libc's mmap to run code of their own. */
#ifndef MPIDBG_BASE_MEMORY_H
#define MPIDBG_BASE_MEMORY_H

#include "base/shim.h"

size_t page_bytes(void);
size_t page_round_up(size_t bytes);

/* Zeroed and committed page by page. NULL on failure, like the others. */
void *memory_allocate(size_t bytes);
void memory_release(void *memory, size_t bytes);

/* Leaves it out of cores. */
void *memory_undumped(void *memory, size_t bytes);

/* Little of it is ever touched, and only its top goes into cores. */
void *memory_allocate_stack(size_t bytes, size_t dumped);

/* Addresses alone, for an array that must never move. They cost the program nothing until they are
 * committed. Callers of these three hold the lock. */
void *memory_reserve(size_t bytes);
bool memory_commit(void *reserved, size_t bytes);
bool memory_map_file(void *reserved, size_t bytes, int fd, uint64_t offset);
void *memory_map_copy(void *address, size_t bytes, int fd, uint64_t offset);

/* Puts zeroed memory in place of a mapping. */
bool memory_replace(void *address, size_t bytes);

/* With any protection. True if the kernel does not say. */
bool memory_is_mapped(uint64_t address);

/* Copies what may not be there. */
bool memory_fetch(void *copy, uint64_t address, size_t bytes);

bool scratch_grow(struct scratch *scratch, size_t bytes);
void scratch_release(struct scratch *scratch);

/* Keeps the contents, but may move them. */
static inline bool scratch_reserve(struct scratch *scratch, size_t bytes) {
  return LIKELY(bytes <= scratch->bytes) || scratch_grow(scratch, bytes);
}

#endif
