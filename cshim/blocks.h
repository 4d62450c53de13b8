/* The program's heap blocks, with the sizes that it asked for. No locks: each block's entry lies
 * in shadow memory that no other live block uses.
 *
 * A block is filed in the tier whose cell it fills 1 to 16 times, under the cell where it starts.
 * So noting one is a single store, and finding the one around an address takes a short scan.
 */
#ifndef MPIDBG_BLOCKS_H
#define MPIDBG_BLOCKS_H

#include "shim.h"

enum { ZONE_BITS = 28, ZONE_COUNT = 1 << (48 - ZONE_BITS), GRAIN_BITS = 4, SMALL_BYTES = 256 };

struct block {
  uintptr_t start;
  size_t bytes; /* 0: none */
};

#pragma GCC visibility push(hidden)
/* The shadow of each 256 MiB of addresses. It starts with one byte for each small block's size. */
extern uint8_t *block_zones[ZONE_COUNT];
#pragma GCC visibility pop

void block_note_slowly(uintptr_t start, size_t bytes);
size_t block_look_up_large(uintptr_t start, bool forget);

static inline uint8_t *block_small_entry(uintptr_t start) {
  uint8_t *zone =
      __atomic_load_n(&block_zones[start >> ZONE_BITS & (ZONE_COUNT - 1)], __ATOMIC_RELAXED);
  return LIKELY(zone && !(start % (1 << GRAIN_BITS)))
             ? zone + (start % (1 << ZONE_BITS) >> GRAIN_BITS)
             : NULL;
}

/* After the allocator has returned it. */
static inline void block_note(const void *start, size_t bytes) {
  uint8_t *entry = block_small_entry((uintptr_t)start);
  if (LIKELY(entry && bytes < SMALL_BYTES && start))
    *entry = bytes;
  else
    block_note_slowly((uintptr_t)start, bytes);
}

/* The size of the block that starts there, or 0. Forget it before the allocator gets it back. */
static inline size_t block_look_up(uintptr_t start, bool forget) {
  uint8_t *entry = block_small_entry(start);
  if (UNLIKELY(!entry))
    return 0;
  size_t bytes = *entry;
  if (UNLIKELY(!bytes))
    return block_look_up_large(start, forget);
  if (forget)
    *entry = 0;
  return bytes;
}

/* The block that holds the address. `largest` matters only if a free() went past the shim. */
struct block block_around(uintptr_t address, bool largest);

#endif
