/* The program's heap blocks, with the sizes that it asked for. No locks: each block's entry lies
 * in shadow memory that no other live block uses.
 *
 * A block is filed in the tier whose cell it fills 1 to 16 times, under the cell where it starts.
 * So noting one is a single store, and finding the one around an address takes a short scan.
 *
 * The thread that allocates or frees a block writes its entry, and any thread may read it. An entry
 * is never seen half written, but its block may be freed right after it was read.
 */
#ifndef MPIDBG_HEAP_BLOCKS_H
#define MPIDBG_HEAP_BLOCKS_H

#include "base/witness.h"

enum { ADDRESS_BITS = 48, GRAIN_BITS = 4, SMALL_BYTES = 256, TIER_BITS = 4, PLACE_BITS = 24 };

/* Tier 0 takes a byte a cell; the others a word, with the size above the place in the cell.
 *
 * Shadow is mapped a zone at a time, since it counts against the program's limits. A zone has the
 * cells of the first two tiers for 1 MiB of addresses, or as many words of one higher tier. */
enum { ZONE_BITS = 20, SMALL_SHADOW = 1 << (ZONE_BITS - GRAIN_BITS) };
enum { ZONE_WORDS = SMALL_SHADOW >> TIER_BITS };
enum { GROUP_ZONES = 1 << 14, FINE_GROUPS = (1 << (ADDRESS_BITS - ZONE_BITS)) / GROUP_ZONES };

struct block {
  uintptr_t start;
  size_t bytes; /* 0: none */
};

#pragma GCC visibility push(hidden)
/* Groups of zones, by number: those of the first two tiers, and then the others. */
extern void *block_groups[];
#pragma GCC visibility pop

void block_note_slowly(uintptr_t start, size_t bytes);
size_t block_look_up_large(uintptr_t start, bool forget);

static inline unsigned tier_cell_bits(unsigned tier) { return GRAIN_BITS + tier * TIER_BITS; }

static inline void *zone_in(size_t group, size_t number) {
  void **zones = __atomic_load_n(&block_groups[group], __ATOMIC_RELAXED);
  return zones ? __atomic_load_n(&zones[number % GROUP_ZONES], __ATOMIC_RELAXED) : NULL;
}

/* Of the first two tiers. */
static inline uint8_t *zone_of(uintptr_t address) {
  return zone_in((address >> ZONE_BITS) / GROUP_ZONES % FINE_GROUPS, address >> ZONE_BITS);
}

static inline uint8_t *small_entry(uint8_t *zone, uintptr_t start) {
  return zone + (start % (1 << ZONE_BITS) >> GRAIN_BITS);
}

static inline uint64_t *medium_entry(uint8_t *zone, uintptr_t start) {
  return (uint64_t *)(zone + SMALL_SHADOW) + (start >> tier_cell_bits(1)) % ZONE_WORDS;
}

static inline uint64_t place_in(unsigned tier, uintptr_t start) {
  return start % ((uintptr_t)1 << tier_cell_bits(tier)) >> GRAIN_BITS;
}

/* False, with nothing done, unless it belongs in one of the first two tiers and its zone is there.
 */
static inline bool block_note_quickly(uintptr_t start, size_t bytes) {
  uint8_t *zone = zone_of(start);
  if (UNLIKELY(!zone || !start || start % (1 << GRAIN_BITS)))
    return false;
  if (LIKELY(bytes < SMALL_BYTES))
    *small_entry(zone, start) = bytes;
  else if (LIKELY(bytes < SMALL_BYTES << TIER_BITS))
    __atomic_store_n(medium_entry(zone, start), bytes << PLACE_BITS | place_in(1, start),
                     __ATOMIC_RELAXED);
  else
    return false;
  return true;
}

/* After the allocator has returned it. */
static inline void block_note(const void *block, size_t bytes) {
  if (UNLIKELY(!block_note_quickly((uintptr_t)block, bytes)))
    block_note_slowly((uintptr_t)block, bytes);
}

/* The size of the block that starts there, or 0. Forget it before the allocator gets it back. */
static inline size_t block_look_up(uintptr_t start, bool forget) {
  uint8_t *zone = zone_of(start);
  if (UNLIKELY(start % (1 << GRAIN_BITS)))
    return 0;
  size_t bytes = zone ? *small_entry(zone, start) : 0;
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
  if (LIKELY(*small_entry(zone, start))) {
    *small_entry(zone, start) = 0;
    return true;
  }
  uint64_t entry = __atomic_load_n(medium_entry(zone, start), __ATOMIC_RELAXED);
  if (UNLIKELY(!entry || entry % (1 << PLACE_BITS) != place_in(1, start)))
    return false;
  __atomic_store_n(medium_entry(zone, start), 0, __ATOMIC_RELAXED);
  return true;
}

/* That the block is still there, with that size. Without a word if it is gone already. */
struct witness block_witness(struct block block);

/* Whether blocks went unnoted, to leave the program its room under a limit on memory. */
bool blocks_were_dropped(void);

/* The block that holds the address. `largest` matters only if a free() went past the shim. */
struct block block_around(uintptr_t address, bool largest);

#endif
