/* Finds the words of memory through which the program can reach a buffer: those that point at it,
 * those that point at what holds these, and so on. It knows no types, so many are no pointers.
 *
 * It reads only through the kernel, since other threads may free or protect memory meanwhile. The
 * caller holds the lock. */
#ifndef MPIDBG_HEAP_POINTER_CHAINS_H
#define MPIDBG_HEAP_POINTER_CHAINS_H

#include "base/ranges.h"

/* Starts from the frames, their registers, and the static variables of the innermost ones' files.
 * A chain ends in a word whose value is in `target`, or is the buffer's `end`. The words are good
 * until the next call. */
unsigned pointer_chains_to(struct range target, uint64_t end, const struct mpidbg_frame *frames,
                           unsigned depth, const struct mpidbg_pointer **words);

#endif
