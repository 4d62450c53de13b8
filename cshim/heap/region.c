#include "heap/region.h"

#include "base/lock.h"
#include "heap/blocks.h"
#include "heap/mprotected.h"
#include "heap/statics.h"
#include "stack/events.h"

#include <pthread.h>

enum { CACHED = 256, LARGE_CACHED = 8, LARGE_BYTES = 1024 };

/* By the address that was asked for, and the latest large ones, which have many addresses. */
static struct region cache[CACHED], large[LARGE_CACHED];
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
  refreshes++;
  state_unlock();
}

void regions_follow_loader(void) {
  if (statics_are_outdated())
    regions_refresh();
}

SUBSCRIBER(region, on_new_code)(void) { regions_follow_loader(); }

static void look_up(int64_t address, struct region *region) {
  struct static_data data;
  if (statics_find(address, &data)) {
    *region = (struct region){data.low,      data.high,     data.name,
                              REGION_STATIC, data.writable, witness_of_word(&refreshes)};
    return;
  }
  struct block block = block_around(address, false);
  *region = (struct region){0};
  if (block.bytes)
    *region = (struct region){
        (int64_t)block.start, (int64_t)(block.start + block.bytes), NULL, REGION_HEAP, true,
        block_witness(block)};
}

/* A segment without a name may have a variable at the next address. */
static inline bool has(const struct region *region, int64_t address) {
  return address >= region->low && address < region->high && region->witness.word &&
         witness_holds(&region->witness) && (region->kind == REGION_HEAP || region->name);
}

static __attribute__((noinline)) const struct region *find(int64_t address, struct region *home) {
  static unsigned newest;
  for (unsigned age = 0; age < LARGE_CACHED; age++)
    if (has(&large[(newest - age) % LARGE_CACHED], address))
      return &large[(newest - age) % LARGE_CACHED];
  look_up(address, home);
  if (home->high - home->low >= LARGE_BYTES && has(home, address))
    large[++newest % LARGE_CACHED] = *home;
  return home;
}

const struct region *region_of(int64_t address) {
  static struct region stack = {
      .kind = REGION_STACK, .writable = true, .witness = {.word = &refreshes}};
  if (address >= self.stack_low && address < self.stack_high) {
    stack.low = self.stack_low;
    stack.high = self.stack_high;
    return &stack;
  }
  struct region *home = &cache[hash_mix(0, address >> GRAIN_BITS) % CACHED];
  return has(home, address) ? home : find(address, home);
}

bool region_is_plain(const struct region *region, int64_t low, int64_t high) {
  return region->low <= low && high <= region->high && pages_are_ordinary(low, high);
}
