#include "comms/group_creation.h"

#include "base/lock.h"

enum { TAG_CLASSES = 1021, LANES = 8191 };

/* Calls that could be mistaken for each other share a lane. */
static struct lane {
  uint32_t running;
  bool was_crowded;
} lanes[LANES];

static struct map without_parent;

static THREAD_LOCAL struct {
  struct lane *lane;
  uint64_t tag_class;
} current;

bool group_creation_end(void) {
  struct lane *lane = current.lane;
  if (!lane)
    return false;
  bool was_crowded = lane->was_crowded;
  lane->was_crowded &= --lane->running > 0;
  current.lane = NULL;
  return was_crowded;
}

void group_creation_begin(uint32_t parent, uint64_t tag) {
  state_lock();
  group_creation_end(); /* of a call that failed */
  current.tag_class = tag % TAG_CLASSES;
  current.lane = &lanes[((uint64_t)parent * TAG_CLASSES + current.tag_class) % LANES];
  current.lane->was_crowded |= current.lane->running++ > 0;
  state_unlock();
}

uint64_t group_creation_count(struct map *counts, uint64_t members) {
  counts = counts ? counts : &without_parent;
  uint64_t key = hash_strong(hash_strong(UINT64_MAX - 1, members), current.tag_class);
  uint32_t earlier = map_get(counts, key);
  if (!map_put(counts, key, earlier + 1))
    return 0;
  return hash_strong(key, earlier) | 1;
}
