/* Fills fresh heap blocks with the pattern of numbers/marks.h, and traces a piece of that pattern
 * back to its allocation. Any thread may fill, without a lock. */
#ifndef MPIDBG_NUMBERS_UNSET_H
#define MPIDBG_NUMBERS_UNSET_H

#include "base/ranges.h"
#include "numbers/state.h"

void unset_init(void);

/* The block's bytes from `from` on. `pc` is in the allocator's caller. It keeps errno. */
void unset_fill(void *block, size_t from, size_t bytes, void *pc);

/* Equal for the unset numbers of one allocation. 0 for a lower half, which has no mark. */
static inline uint64_t unset_likeness(struct number number) {
  if (number.width == sizeof(float))
    return is_low_half(number.bits & INT32_MAX) ? 0 : number.bits;
  return number.bits >> (number.bits & DETAIL_MASK ? 32 : DETAIL_BITS);
}

/* The rest want the lock held. */

/* Completes the observation of an unset or tainted number. `address` may be 0. False if no
 * allocation can have given it, as for a signalling NaN of the program's own. */
bool unset_trace(struct number number, uintptr_t address, struct mpidbg_observation *seen);

/* The same for integers, which may have any bits, and so have to match more: a whole word, or half
 * of one that is still in its place in the block. */
bool unset_trace_word(uint64_t word, uintptr_t address, struct mpidbg_observation *seen);
bool unset_trace_half(uint32_t half, uintptr_t address, struct mpidbg_observation *seen);

/* Another rank's pattern has arrived. */
void unset_note_foreign(uint32_t mark);

#endif
