#include "heap/region.h"

#include "base/lock.h"
#include "heap/blocks.h"
#include "heap/mprotected.h"
#include "heap/statics.h"
#include "stack/events.h"

#include <pthread.h>

enum { CACHED = 256 };

static struct region cache[CACHED];
static uint64_t refreshes;

void region_find_stack(void) {
  pthread_attr_t attributes;
  void *low = NULL;
  size_t bytes = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  self.stack_high = (int64_t)((uintptr_t)low + bytes);
  /* Under `ulimit -s unlimited`, the answer reaches down to where the heap will grow. */
  self.stack_low = self.stack_high - (int64_t)MIN(bytes, (size_t)1 << 36);
}

void regions_refresh(void) {
  struct segments fresh = statics_list();
  state_lock();
  statics_adopt(fresh);
  memset(cache, 0, sizeof cache);
  refreshes++;
  state_unlock();
}

void regions_follow_loader(void) {
  if (statics_are_outdated())
    regions_refresh();
}

SUBSCRIBER(region, on_new_code)(void) { regions_follow_loader(); }

static __attribute__((noinline)) void look_up(int64_t address, struct region *region) {
  struct static_data data;
  if (statics_find(address, &data)) {
    *region = (struct region){data.low, data.high, data.name, REGION_STATIC, data.writable};
    return;
  }
  struct block block = block_around(address, false);
  *region = (struct region){(int64_t)block.start, (int64_t)(block.start + block.bytes), NULL,
                            block.bytes ? REGION_HEAP : REGION_UNKNOWN, block.bytes != 0};
}

const struct region *region_of(int64_t address) {
  static struct region uncached;
  if (address >= self.stack_low && address < self.stack_high) {
    uncached = (struct region){self.stack_low, self.stack_high, NULL, REGION_STACK, true};
    return &uncached;
  }
  struct region *region = &cache[hash_mix(0, address >> GRAIN_BITS) % CACHED];
  if (address >= region->low && address < region->high &&
      (region->kind == REGION_HEAP
           ? block_look_up(region->low, false) == (size_t)(region->high - region->low)
           : region->name != NULL))
    return region;
  look_up(address, region);
  return region;
}

struct witness region_witness(const struct region *region) {
  if (region->kind == REGION_HEAP)
    return block_witness((struct block){region->low, region->high - region->low});
  return region->kind == REGION_UNKNOWN ? (struct witness){0} : witness_of_word(&refreshes);
}

bool region_is_plain(const struct region *region, int64_t low, int64_t high) {
  return region->low <= low && high <= region->high && pages_are_ordinary(low, high);
}
