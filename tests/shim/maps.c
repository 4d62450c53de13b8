/* The hash map, against an array that is indexed by the key's number. */
#include "property.h"

#include "base/map.h"

enum { KEYS = 6000, STEPS = 40000 };

PROPERTY(a_map_keeps_whole_keys) {
  static uint64_t keys[KEYS];
  static uint32_t model[KEYS];
  struct map map = {0};
  uint32_t count = 0;
  /* Handles are small numbers, aligned addresses, or anything. */
  for (uint64_t i = 0; i < KEYS; i++) {
    uint64_t kinds[] = {i, 0x7f0000000000U + 256 * i, random_word()};
    keys[i] = kinds[i % COUNT_OF(kinds)];
  }
  for (int step = 0; step < STEPS; step++) {
    int64_t i = random_between(0, MIN(step / 4, KEYS - 1));
    CHECK(map_get(&map, keys[i]) == model[i]);
    count -= model[i] != 0;
    if (one_in(8)) {
      map_remove(&map, keys[i], model[i] + 1); /* a stale value removes nothing */
    } else if (one_in(3)) {
      map_remove(&map, keys[i], model[i] ? model[i] : 1);
      model[i] = 0;
    } else {
      CHECK(map_put(&map, keys[i], model[i] = random_between(1, 1000)));
    }
    count += model[i] != 0;
    CHECK(map.count == count);
  }
  for (int i = 0; i < KEYS; i++)
    CHECK(map_get(&map, keys[i]) == model[i]);
  map_clear(&map);
  CHECK(map.count == 0 && map_get(&map, keys[0]) == 0);
}

static bool is_record(uint32_t value, const void *key) { return value == *(const uint32_t *)key; }

PROPERTY(a_map_tells_records_with_one_hash_apart) {
  enum { RECORDS = 600, HASHES = 40 };
  bool model[RECORDS + 1] = {false};
  uint64_t hashes[HASHES];
  struct map map = {0};
  for (int i = 0; i < HASHES; i++)
    hashes[i] = random_word();
  for (int step = 0; step < STEPS; step++) {
    uint32_t record = random_between(1, RECORDS);
    uint64_t hash = hashes[record % HASHES];
    CHECK(map_find(&map, hash, is_record, &record) == (model[record] ? record : 0));
    if (model[record])
      map_remove(&map, hash, record);
    else
      CHECK(map_add(&map, hash, record));
    model[record] = !model[record];
  }
}
