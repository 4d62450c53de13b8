#include "table.h"

#include "base/memory.h"

bool slab_init(struct slab *slab, size_t item_bytes, uint32_t capacity) {
  *slab = (struct slab){memory_allocate(item_bytes * capacity), item_bytes, capacity, .used = 1};
  return slab->items;
}

void slab_deinit(struct slab *slab) {
  memory_release(slab->items, slab->item_bytes * slab->capacity);
}

void *slab_take(struct slab *slab) {
  if (!slab->first_free && slab->used == slab->capacity)
    return NULL;
  void *item = slab_at(slab, slab->first_free ? slab->first_free : slab->used++);
  if (slab->first_free)
    memcpy(&slab->first_free, item, sizeof slab->first_free);
  slab->count++;
  return item;
}

void slab_give(struct slab *slab, void *item) {
  memcpy(item, &slab->first_free, sizeof slab->first_free);
  slab->first_free = slab_number(slab, item);
  slab->count--;
}

void table_deinit(struct table *table) {
  slab_deinit(&table->rows);
  map_clear(&table->by_key);
}

static uint64_t hash_of(const struct key *key) {
  return hash_mix(hash_words(key->words, 2), hash_words(key->words + 2, 2) >> 7);
}

struct search {
  const struct table *table;
  const struct key *key;
};

static bool has_key(uint32_t number, const void *context) {
  const struct search *search = context;
  const struct row *row = slab_at(&search->table->rows, number);
  return memcmp(&row->key, search->key, sizeof row->key) == 0;
}

void *table_find(const struct table *table, struct key key) {
  uint32_t number = map_find(&table->by_key, hash_of(&key), has_key, &(struct search){table, &key});
  return number ? slab_at(&table->rows, number) : NULL;
}

void *table_add(struct table *table, struct key key) {
  struct row *row = table_find(table, key);
  if (row || !(row = slab_take(&table->rows)))
    return row;
  memset(row, 0, table->rows.item_bytes);
  uint32_t number = slab_number(&table->rows, row);
  if (!map_add(&table->by_key, hash_of(&key), number)) {
    slab_give(&table->rows, row);
    return NULL;
  }
  *row = (struct row){0, number, key};
  return row;
}

void table_remove(struct table *table, void *record) {
  struct row *row = record;
  map_remove(&table->by_key, hash_of(&row->key), row->number);
  row->number = 0;
  slab_give(&table->rows, row);
}

void *table_next(const struct table *table, const void *record) {
  const struct slab *rows = &table->rows;
  for (uint32_t number = record ? slab_number(rows, record) + 1 : 1; number < rows->used; number++)
    if (((struct row *)slab_at(rows, number))->number)
      return slab_at(rows, number);
  return NULL;
}
