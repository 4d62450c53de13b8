#include "blocks.h"

#include "memory.h"

#include <errno.h>

enum { TIERS = 7 };

#define LARGE_CELLS ((size_t)2 << (ZONE_BITS - GRAIN_BITS - TIER_BITS))

uint8_t *block_zones[ZONE_COUNT];

static size_t largest_ever;

static struct block block_in(unsigned tier, uintptr_t cell) {
  uintptr_t address = cell << tier_cell_bits(tier);
  uint8_t *zone = zone_of(address);
  if (!zone)
    return (struct block){0};
  if (tier == 0)
    return (struct block){address, __atomic_load_n(&zone[cell % SMALL_SHADOW], __ATOMIC_RELAXED)};
  uint64_t entry = __atomic_load_n(large_entry(zone, tier, address), __ATOMIC_RELAXED);
  return (struct block){address + (entry % (1 << PLACE_BITS) << GRAIN_BITS), entry >> PLACE_BITS};
}

static uint8_t *make_zone(uintptr_t address) {
  size_t bytes = SMALL_SHADOW + LARGE_CELLS * sizeof(uint64_t);
  int saved_errno = errno;
  uint8_t *zone = memory_undumped(memory_allocate(bytes), bytes);
  uint8_t *other = NULL;
  if (zone && !__atomic_compare_exchange_n(&block_zones[address >> ZONE_BITS], &other, zone, false,
                                           __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)) {
    memory_release(zone, bytes);
    zone = other;
  }
  errno = saved_errno;
  return zone;
}

void block_note_slowly(uintptr_t start, size_t bytes) {
  if (!start || start % (1 << GRAIN_BITS) || start >> ZONE_BITS >= ZONE_COUNT ||
      bytes >> (64 - PLACE_BITS))
    return;
  uint8_t *zone = zone_of(start);
  if (!zone && !(zone = make_zone(start)))
    return;
  if (bytes < SMALL_BYTES) {
    *small_entry(zone, start) = bytes;
    return;
  }
  unsigned tier = MIN((63 - __builtin_clzll(bytes) - GRAIN_BITS) / TIER_BITS, TIERS - 1);
  __atomic_store_n(large_entry(zone, tier, start), bytes << PLACE_BITS | place_in(tier, start),
                   __ATOMIC_RELAXED);
  if (UNLIKELY(bytes > __atomic_load_n(&largest_ever, __ATOMIC_RELAXED)))
    __atomic_store_n(&largest_ever, bytes, __ATOMIC_RELAXED);
}

size_t block_look_up_large(uintptr_t start, bool forget) {
  for (unsigned tier = 1; tier < TIERS; tier++) {
    struct block block = block_in(tier, start >> tier_cell_bits(tier));
    if (block.bytes && block.start == start) {
      if (forget)
        __atomic_store_n(large_entry(zone_of(start), tier, start), 0, __ATOMIC_RELAXED);
      return block.bytes;
    }
  }
  return 0;
}

static struct block search_tier(unsigned tier, uintptr_t address) {
  uintptr_t cell = address >> tier_cell_bits(tier);
  size_t reach =
      tier < TIERS - 1
          ? 1 << TIER_BITS
          : (__atomic_load_n(&largest_ever, __ATOMIC_RELAXED) >> tier_cell_bits(tier)) + 1;
  for (size_t back = 0; back <= MIN(reach, cell); back++) {
    struct block block = block_in(tier, cell - back);
    if (block.bytes && block.start <= address)
      return address - block.start < block.bytes ? block : (struct block){0};
  }
  return (struct block){0};
}

struct block block_around(uintptr_t address, bool largest) {
  struct block found = {0};
  for (unsigned tier = 0; tier < TIERS && (largest || !found.bytes); tier++) {
    struct block block = search_tier(tier, address);
    if (block.bytes)
      found = block;
  }
  return address >> ZONE_BITS < ZONE_COUNT ? found : (struct block){0};
}
