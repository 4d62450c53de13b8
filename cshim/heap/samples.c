#include "heap/samples.h"

uint8_t sample_filter[SAMPLE_FILTER_SLOTS];

static struct set {
  uintptr_t keys[SAMPLE_WAYS];
  struct sample samples[SAMPLE_WAYS];
} sets[SAMPLE_SETS];

/* Not the address itself, which would keep the block alive for a leak checker or a collector. */
static uintptr_t key_of(const void *block) { return ~(uintptr_t)block; }

/* Blocks that share a slot of the filter share a set, so no count exceeds SAMPLE_WAYS. */
static struct set *set_of(uintptr_t key) {
  return &sets[hash_mix(0, sample_filter_slot(~key)) % SAMPLE_SETS];
}

/* SAMPLE_WAYS if it is absent. */
static unsigned way_of(const struct set *set, uintptr_t key) {
  unsigned way = 0;
  while (way < SAMPLE_WAYS && __atomic_load_n(&set->keys[way], __ATOMIC_RELAXED) != key)
    way++;
  return way;
}

static void count(uintptr_t key, int sign) {
  uint8_t *slot = &sample_filter[sample_filter_slot(~key)];
  __atomic_store_n(slot, *slot + sign, __ATOMIC_RELAXED);
}

/* In place of what is there. A key of 0 leaves the way empty. */
static void put(struct set *set, unsigned way, uintptr_t key, struct sample sample,
                sample_listener *listen) {
  if (key) {
    count(key, 1);
    listen(sample, 1);
  }
  if (set->keys[way]) {
    count(set->keys[way], -1);
    listen(set->samples[way], -1);
  }
  set->samples[way] = sample;
  __atomic_store_n(&set->keys[way], key, __ATOMIC_RELAXED);
}

static unsigned lightest(const struct set *set, unsigned but) {
  unsigned found = but == 0;
  for (unsigned way = 0; way < SAMPLE_WAYS; way++)
    if (way != but && set->samples[way].weight < set->samples[found].weight)
      found = way;
  return found;
}

/* Gives both the weight of the two, and returns whether the first is the one to keep. */
static bool merge(struct sample *first, struct sample *second, uint64_t chance) {
  uint64_t both = first->weight + second->weight;
  bool keeps_first = chance % both < first->weight;
  first->weight = second->weight = both;
  return keeps_first;
}

void sample_add(const void *block, struct sample sample, uint64_t chance, sample_listener *listen) {
  uintptr_t key = key_of(block);
  struct set *set = set_of(key);
  unsigned way = way_of(set, key); /* it is there if a free() went past the shim */
  if (way == SAMPLE_WAYS && (way = way_of(set, 0)) == SAMPLE_WAYS) {
    way = lightest(set, SAMPLE_WAYS);
    unsigned next = lightest(set, way);
    struct sample light = set->samples[way];
    struct sample other = set->samples[next];
    if (sample.weight > other.weight) {
      unsigned kept = merge(&light, &other, chance) ? way : next;
      put(set, kept, set->keys[kept], kept == way ? light : other, listen);
      way = kept == way ? next : way;
    } else if (merge(&light, &sample, chance)) {
      key = set->keys[way];
      sample = light;
    }
  }
  put(set, way, key, sample, listen);
}

bool sample_exists(const void *block) {
  return way_of(set_of(key_of(block)), key_of(block)) < SAMPLE_WAYS;
}

struct sample sample_remove(const void *block, sample_listener *listen) {
  struct set *set = set_of(key_of(block));
  unsigned way = way_of(set, key_of(block));
  struct sample gone = {0};
  if (way < SAMPLE_WAYS) {
    gone = set->samples[way];
    put(set, way, 0, (struct sample){0}, listen);
  }
  return gone;
}

void samples_replay(sample_listener *listen) {
  for (const struct set *set = sets; set < sets + SAMPLE_SETS; set++)
    for (unsigned way = 0; way < SAMPLE_WAYS; way++)
      if (set->keys[way])
        listen(set->samples[way], 1);
}
