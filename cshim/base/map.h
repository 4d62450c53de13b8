/* A hash map to table indices. Callers hold the lock.
 *
 * A key of 64 bits, such as an MPI handle, is kept whole: use map_get() and map_put(). A longer key
 * stays in its record, and the map has only its hash: use map_find() and map_add().
 *
 * It is private to this process, and is not whole during a change, so no signal handler may read it
 * without the lock.
 */
#ifndef MPIDBG_BASE_MAP_H
#define MPIDBG_BASE_MAP_H

#include "base/shim.h"

struct map_entry {
  uint64_t key;
  uint32_t value; /* 0 marks an empty entry */
};

struct map {
  struct map_entry *entries;
  uint32_t mask;
  uint32_t count;
};

static inline uint32_t map_home(const struct map *map, uint64_t key) {
  return (uint32_t)((key * 0x9e3779b97f4a7c15U) >> 32) & map->mask;
}

static inline struct map_entry *map_entry_for(const struct map *map, uint64_t key) {
  uint32_t at = map_home(map, key);
  while (UNLIKELY(map->entries[at].key != key) && map->entries[at].value)
    at = (at + 1) & map->mask;
  return &map->entries[at];
}

/* 0 if absent. */
static inline uint32_t map_get(const struct map *map, uint64_t key) {
  if (UNLIKELY(!map->entries))
    return 0;
  return map_entry_for(map, key)->value;
}

/* Adds or replaces. False when out of memory. */
bool map_put(struct map *map, uint64_t key, uint32_t value);

/* Whether the record `value` has the key that is sought. */
typedef bool map_matcher(uint32_t value, const void *key);

/* 0 if absent. */
static inline uint32_t map_find(const struct map *map, uint64_t hash, map_matcher *matches,
                                const void *key) {
  if (UNLIKELY(!map->entries))
    return 0;
  for (uint32_t at = map_home(map, hash); map->entries[at].value; at = (at + 1) & map->mask)
    if (map->entries[at].key == hash && matches(map->entries[at].value, key))
      return map->entries[at].value;
  return 0;
}

/* Beside any others with that hash. False when out of memory. */
bool map_add(struct map *map, uint64_t hash, uint32_t value);

void map_clear(struct map *map);

/* Only if the key still leads to this value: MPI may have given the handle out again already. */
void map_remove(struct map *map, uint64_t key, uint32_t value);

#endif
