#include "heap/blocks.h"

#include "base/memory.h"
#include "base/state_file.h"

#include <errno.h>
#include <sys/resource.h>

enum { TIERS = 7, COARSE_GROUPS = FINE_GROUPS >> TIER_BITS };
/* Under a limit, the shadow of the first two tiers takes no more than this. */
enum { SCARCE_BYTES = 12 << 20 };

void *block_groups[FINE_GROUPS + 2 * COARSE_GROUPS];

static size_t largest_ever;
static atomic_size_t fine_bytes;
static atomic_bool were_dropped;

/* Each tier from the third on has a sixteenth of the zones of the one before. */
static size_t zone_number(unsigned tier, uintptr_t address) {
  size_t fine_zones = (size_t)FINE_GROUPS * GROUP_ZONES;
  size_t first = tier < 2 ? 0 : fine_zones + (tier > 2 ? fine_zones >> TIER_BITS : 0);
  first += tier > 3 ? (tier - 3) * (fine_zones >> 2 * TIER_BITS) : 0;
  return first + (address >> tier_cell_bits(MAX(tier, 1))) / ZONE_WORDS;
}

/* NULL where there is no shadow. Not for tier 0. */
static uint64_t *large_entry(unsigned tier, uintptr_t address) {
  size_t number = zone_number(tier, address);
  void *zone = address >> ADDRESS_BITS ? NULL : zone_in(number / GROUP_ZONES, number);
  if (!zone)
    return NULL;
  return tier == 1 ? medium_entry(zone, address)
                   : (uint64_t *)zone + (address >> tier_cell_bits(tier)) % ZONE_WORDS;
}

static struct block block_in(unsigned tier, uintptr_t cell) {
  uintptr_t address = cell << tier_cell_bits(tier);
  if (tier == 0) {
    uint8_t *zone = zone_of(address);
    return (struct block){address,
                          zone ? __atomic_load_n(small_entry(zone, address), __ATOMIC_RELAXED) : 0};
  }
  const uint64_t *place = large_entry(tier, address);
  uint64_t entry = place ? __atomic_load_n(place, __ATOMIC_RELAXED) : 0;
  return (struct block){address + (entry % (1 << PLACE_BITS) << GRAIN_BITS), entry >> PLACE_BITS};
}

static bool is_limited(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static void *fill(void **slot, size_t bytes) {
  void *other = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
  void *made = other ? NULL : memory_undumped(memory_allocate(bytes), bytes);
  if (made &&
      __atomic_compare_exchange_n(slot, &other, made, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
    return made;
  memory_release(made, bytes);
  return other;
}

static bool has_room_for_fine_zone(size_t bytes) {
  return !were_dropped && (atomic_fetch_add(&fine_bytes, bytes) < SCARCE_BYTES ||
                           !(is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)));
}

static bool make_zone(unsigned tier, uintptr_t address) {
  size_t number = zone_number(tier, address);
  if (zone_in(number / GROUP_ZONES, number))
    return true;
  size_t bytes = ZONE_WORDS * sizeof(uint64_t) + (tier < 2 ? SMALL_SHADOW : 0);
  int saved_errno = errno;
  void **zones = tier >= 2 || has_room_for_fine_zone(bytes)
                     ? fill(&block_groups[number / GROUP_ZONES], GROUP_ZONES * sizeof *zones)
                     : NULL;
  bool is_made = zones && fill(&zones[number % GROUP_ZONES], bytes);
  if (!is_made)
    were_dropped = true;
  if (!is_made && recording)
    note_gap(MPIDBG_GAP_HEAP);
  errno = saved_errno;
  return is_made;
}

bool blocks_were_dropped(void) { return were_dropped; }

static unsigned tier_for(size_t bytes) {
  unsigned tier = bytes < SMALL_BYTES ? 0 : (63 - __builtin_clzll(bytes) - GRAIN_BITS) / TIER_BITS;
  return MIN(tier, TIERS - 1);
}

struct witness block_witness(struct block block) {
  unsigned tier = tier_for(block.bytes);
  struct block now = block_in(tier, block.start >> tier_cell_bits(tier));
  if (!now.bytes || now.start != block.start || now.bytes != block.bytes)
    return (struct witness){0};
  return tier ? witness_of_word(large_entry(tier, block.start))
              : witness_of_byte(small_entry(zone_of(block.start), block.start));
}

void block_note_slowly(uintptr_t start, size_t bytes) {
  if (!start || start % (1 << GRAIN_BITS) || start >> ADDRESS_BITS || bytes >> (64 - PLACE_BITS))
    return;
  unsigned tier = tier_for(bytes);
  if (!make_zone(tier, start))
    return;
  if (tier == 0) {
    *small_entry(zone_of(start), start) = bytes;
    return;
  }
  __atomic_store_n(large_entry(tier, start), bytes << PLACE_BITS | place_in(tier, start),
                   __ATOMIC_RELAXED);
  if (UNLIKELY(bytes > __atomic_load_n(&largest_ever, __ATOMIC_RELAXED)))
    __atomic_store_n(&largest_ever, bytes, __ATOMIC_RELAXED);
}

size_t block_look_up_large(uintptr_t start, bool forget) {
  for (unsigned tier = 1; tier < TIERS; tier++) {
    struct block block = block_in(tier, start >> tier_cell_bits(tier));
    if (block.bytes && block.start == start) {
      if (forget)
        __atomic_store_n(large_entry(tier, start), 0, __ATOMIC_RELAXED);
      return block.bytes;
    }
  }
  return 0;
}

/* The nearest cell that has a block, from `cell` down to `last`; or one below that. */
static intptr_t nearest_in_use(unsigned tier, intptr_t cell, intptr_t last) {
  intptr_t in_zone = tier ? ZONE_WORDS : SMALL_SHADOW;
  while (cell >= last) {
    uintptr_t address = (uintptr_t)cell << tier_cell_bits(tier);
    intptr_t stop = MAX(last, cell & -in_zone);
    const uint8_t *small =
        !tier && zone_of(address) ? small_entry(zone_of(address), address) : NULL;
    const uint64_t *large = tier ? large_entry(tier, address) : NULL;
    for (; small && cell >= stop; cell--)
      if (__atomic_load_n(small--, __ATOMIC_RELAXED))
        return cell;
    for (; large && cell >= stop; cell--)
      if (__atomic_load_n(large--, __ATOMIC_RELAXED))
        return cell;
    cell = stop - 1;
  }
  return cell;
}

static struct block search_tier(unsigned tier, uintptr_t address) {
  intptr_t cell = (intptr_t)(address >> tier_cell_bits(tier));
  size_t reach =
      tier < TIERS - 1
          ? 1 << TIER_BITS
          : (__atomic_load_n(&largest_ever, __ATOMIC_RELAXED) >> tier_cell_bits(tier)) + 1;
  for (intptr_t last = MAX(cell - (intptr_t)reach, 0);
       (cell = nearest_in_use(tier, cell, last)) >= last; cell--) {
    struct block block = block_in(tier, cell);
    if (block.bytes && block.start <= address)
      return address - block.start < block.bytes ? block : (struct block){0};
  }
  return (struct block){0};
}

__attribute__((flatten)) struct block block_around(uintptr_t address, bool largest) {
  struct block found = {0};
#pragma GCC unroll 8
  for (unsigned tier = 0; tier < TIERS; tier++) {
    struct block block = search_tier(tier, address);
    if (block.bytes)
      found = block;
    if (block.bytes && !largest)
      break;
  }
  return address >> ADDRESS_BITS ? (struct block){0} : found;
}
