#include "base/map.h"

#include "base/memory.h"

enum { FIRST_SIZE = 256, SPARSE_UNTIL = 4095 };

static struct map_entry *free_entry(const struct map *map, uint64_t key) {
  uint32_t at = map_home(map, key);
  while (map->entries[at].value)
    at = (at + 1) & map->mask;
  return &map->entries[at];
}

static RARE bool grow(struct map *map) {
  size_t old_size = map->entries ? (size_t)map->mask + 1 : 0;
  size_t size = old_size ? 2 * old_size : FIRST_SIZE;
  struct map larger = {memory_allocate(size * sizeof *map->entries), size - 1, map->count};
  if (!larger.entries)
    return false;
  for (size_t i = 0; i < old_size; i++)
    if (map->entries[i].value)
      *free_entry(&larger, map->entries[i].key) = map->entries[i];
  memory_release(map->entries, old_size * sizeof *map->entries);
  *map = larger;
  return true;
}

static bool make_room(struct map *map) {
  /* A small one stays sparse, as each collision is a branch that the processor guesses wrong. */
  uint32_t most = map->mask >> (map->mask < SPARSE_UNTIL ? 3 : 1);
  return LIKELY(map->count < most) || grow(map);
}

static void fill(struct map *map, struct map_entry *entry, uint64_t key, uint32_t value) {
  map->count += !entry->value;
  entry->key = key;
  entry->value = value;
}

bool map_add(struct map *map, uint64_t hash, uint32_t value) {
  if (!make_room(map))
    return false;
  fill(map, free_entry(map, hash), hash, value);
  return true;
}

bool map_put(struct map *map, uint64_t key, uint32_t value) {
  if (!make_room(map))
    return false;
  fill(map, map_entry_for(map, key), key, value);
  return true;
}

void map_clear(struct map *map) {
  memory_release(map->entries, ((size_t)map->mask + 1) * sizeof *map->entries);
  *map = (struct map){0};
}

void map_remove(struct map *map, uint64_t key, uint32_t value) {
  if (!map->entries)
    return;
  struct map_entry *entries = map->entries;
  uint32_t hole = map_home(map, key);
  for (; entries[hole].key != key || entries[hole].value != value; hole = (hole + 1) & map->mask)
    if (!entries[hole].value)
      return;
  /* Close the hole instead of leaving a marker, so that look-ups stay short for ever. */
  for (uint32_t at = (hole + 1) & map->mask; entries[at].value; at = (at + 1) & map->mask) {
    uint32_t travelled = (at - map_home(map, entries[at].key)) & map->mask;
    if (travelled >= ((at - hole) & map->mask)) {
      entries[hole] = entries[at];
      hole = at;
    }
  }
  entries[hole].value = 0;
  map->count--;
}
