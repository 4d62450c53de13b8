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
enum { TIER_BITS = 4, PLACE_BITS = ZONE_BITS - GRAIN_BITS };

/* Tier 0 takes a byte a cell; the others a word, with the size above the place in the cell. */
#define SMALL_SHADOW ((size_t)1 << (ZONE_BITS - GRAIN_BITS))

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

static inline unsigned tier_cell_bits(unsigned tier) { return GRAIN_BITS + tier * TIER_BITS; }

static inline uint8_t *zone_of(uintptr_t address) {
  return __atomic_load_n(&block_zones[address >> ZONE_BITS & (ZONE_COUNT - 1)], __ATOMIC_RELAXED);
}

static inline uint8_t *small_entry(uint8_t *zone, uintptr_t start) {
  return zone + (start % (1 << ZONE_BITS) >> GRAIN_BITS);
}

static inline uint64_t *large_entry(uint8_t *zone, unsigned tier, uintptr_t address) {
  /* A tier of n cells has the words from n to 2n. */
  size_t cells = (size_t)1 << (ZONE_BITS - tier_cell_bits(tier));
  return (uint64_t *)(zone + SMALL_SHADOW) + cells +
         (address >> tier_cell_bits(tier) & (cells - 1));
}

static inline uint64_t place_in(unsigned tier, uintptr_t start) {
  return start % ((uintptr_t)1 << tier_cell_bits(tier)) >> GRAIN_BITS;
}

/* After the allocator has returned it. */
static inline void block_note(const void *block, size_t bytes) {
  uintptr_t start = (uintptr_t)block;
  uint8_t *zone = zone_of(start);
  if (UNLIKELY(!zone || !start || start % (1 << GRAIN_BITS) || bytes >= SMALL_BYTES << TIER_BITS))
    block_note_slowly(start, bytes);
  else if (bytes < SMALL_BYTES)
    *small_entry(zone, start) = bytes;
  else
    __atomic_store_n(large_entry(zone, 1, start), bytes << PLACE_BITS | place_in(1, start),
                     __ATOMIC_RELAXED);
}

/* The size of the block that starts there, or 0. Forget it before the allocator gets it back. */
static inline size_t block_look_up(uintptr_t start, bool forget) {
  uint8_t *zone = zone_of(start);
  if (UNLIKELY(!zone || start % (1 << GRAIN_BITS)))
    return 0;
  size_t bytes = *small_entry(zone, start);
  if (!bytes)
    return block_look_up_large(start, forget);
  if (forget)
    *small_entry(zone, start) = 0;
  return bytes;
}

/* False unless it is in one of the first two tiers. */
static inline bool block_forget_quickly(uintptr_t start) {
  uint8_t *zone = zone_of(start);
  if (UNLIKELY(!zone || start % (1 << GRAIN_BITS)))
    return false;
  if (*small_entry(zone, start)) {
    *small_entry(zone, start) = 0;
    return true;
  }
  uint64_t entry = __atomic_load_n(large_entry(zone, 1, start), __ATOMIC_RELAXED);
  if (!entry || entry % (1 << PLACE_BITS) != place_in(1, start))
    return false;
  __atomic_store_n(large_entry(zone, 1, start), 0, __ATOMIC_RELAXED);
  return true;
}

/* The block that holds the address. `largest` matters only if a free() went past the shim. */
struct block block_around(uintptr_t address, bool largest);

#endif
