#include "region.h"

#include "blocks.h"
#include "guard.h"
#include "lock.h"
#include "memory.h"
#include "statics.h"
#include "watch.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

enum { CACHED = 256, ALTERED_RANGES = 32 };

static struct region cache[CACHED];

/* Where the program has called mprotect(). The last range swallows all that do not fit. */
static struct { _Atomic int64_t low, high; } altered[ALTERED_RANGES];
static atomic_uint altered_count;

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

void regions_forget(void) { memset(cache, 0, sizeof cache); }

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
  if (statics_find(address, region))
    return region;
  struct block block = block_around(address, false);
  *region = (struct region){(int64_t)block.start, (int64_t)(block.start + block.bytes), NULL,
                            block.bytes ? REGION_HEAP : REGION_UNKNOWN, block.bytes != 0};
  return region;
}

bool region_is_unaltered(int64_t low, int64_t high) {
  unsigned count = MIN(atomic_load(&altered_count), ALTERED_RANGES);
  for (unsigned i = 0; i < count; i++)
    if (low < altered[i].high && altered[i].low < high)
      return false;
  return true;
}

bool region_is_plain(const struct region *region, int64_t low, int64_t high) {
  return region->low <= low && high <= region->high && region_is_unaltered(low, high);
}

static void note_altered(int64_t low, int64_t high) {
  unsigned count = MIN(atomic_load(&altered_count), ALTERED_RANGES);
  for (unsigned i = 0; i < count; i++)
    if (altered[i].low <= low && high <= altered[i].high)
      return;
  unsigned slot = atomic_fetch_add(&altered_count, 1);
  if (slot >= ALTERED_RANGES) {
    slot = ALTERED_RANGES - 1;
    low = MIN(low, altered[slot].low);
    high = MAX(high, altered[slot].high);
  }
  altered[slot].low = low;
  altered[slot].high = high;
}

EXPORT int mprotect(void *address, size_t bytes, int protection) {
  static int (*next)(void *, size_t, int);
  if (!next)
    next = dlsym(RTLD_NEXT, "mprotect");
  /* MPI libraries change only their own memory, and code that they patch. */
  if (self.call || protection == (PROT_READ | PROT_WRITE))
    return next(address, bytes, protection);
  struct range range = {(int64_t)(uintptr_t)address, 0};
  range.high = range.low + (int64_t)page_round_up(bytes);
  note_altered(range.low, range.high);
  bool paused = recording && watch_is_on() && watch_pause();
  if (paused) {
    state_lock();
    guards_yield(range);
    state_unlock();
  }
  int result = next(address, bytes, protection);
  if (paused)
    watch_resume();
  return result;
}
