/* A hash map from 64-bit keys, such as MPI handles, to table indices. Callers hold the lock. */
#ifndef MPIDBG_MAP_H
#define MPIDBG_MAP_H

#include "shim.h"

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

/* The key's entry, or the empty one that map_fill() may fill at once. NULL when out of memory. */
struct map_entry *map_place(struct map *map, uint64_t key);

static inline void map_fill(struct map *map, struct map_entry *entry, uint64_t key,
                            uint32_t value) {
  map->count += !entry->value;
  entry->key = key;
  entry->value = value;
}

/* Adds or replaces. False when out of memory. */
bool map_put(struct map *map, uint64_t key, uint32_t value);

/* Only if the key still leads to this value: MPI may have given the handle out again already. */
void map_remove(struct map *map, uint64_t key, uint32_t value);

#endif
