/* Samples the program's allocations, and keeps the live bytes of each stack in the state file.
 *
 * Each thread counts down the bytes to its next sample. A large block always reaches it, and weighs
 * its own size. A small one weighs the average gap between samples. Unwinding takes far longer than
 * malloc(), so where samples come fast a lottery keeps fewer of them, with more weight each.
 *
 * A forked child records nothing. See contract/memory.h for what readers may assume.
 */
#ifndef MPIDBG_RECORD_ALLOCATIONS_H
#define MPIDBG_RECORD_ALLOCATIONS_H

#include "heap/samples.h"
#include "stack/unwind.h"

enum { ALLOCATION_UNKNOWN = 1, ALLOCATION_ORIGINS = 1 << 14 };

#pragma GCC visibility push(hidden)
extern THREAD_LOCAL size_t bytes_to_sample;
#pragma GCC visibility pop

/* Before main(), if the hook is to see each block. */
void allocations_init(void);

/* Moves what is known so far into the state file, once that can take sites. */
void allocations_publish(void);

/* If so, allocation_sample() has to follow. */
static inline bool allocation_is_due(size_t bytes) {
  return __builtin_sub_overflow(bytes_to_sample, bytes, &bytes_to_sample);
}

/* `former` is the origin of the block that realloc() has made this one from, or 0. Like the next,
 * it keeps errno, and `pc` is in the allocator's caller. */
void allocation_sample(const void *block, size_t bytes, uint32_t former, void *pc);

/* The origin that a sample from here would have. Unless that is unknown, it has taken the stack. */
uint32_t allocation_origin(void *pc, struct stack *stack);
uint32_t allocation_site(uint32_t origin);

/* The allocator had no memory for it. */
void allocation_refused(size_t bytes, void *pc);

/* Before the allocator gets it back, if sample_may_be(). Returns the origin of its sample, or 0. */
uint32_t allocation_release(const void *block);

#endif
