/* Records of one size that never move, with or without a key. Their memory is touched as they are
 * used, and all goes at once. */
#ifndef MPIDBG_RACES_TABLE_H
#define MPIDBG_RACES_TABLE_H

#include "base/map.h"

struct slab {
  char *items; /* number 0 is unused */
  size_t item_bytes;
  uint32_t capacity, used, count, first_free;
};

bool slab_init(struct slab *slab, size_t item_bytes, uint32_t capacity);
void slab_deinit(struct slab *slab);

/* NULL if it is full. The record has any contents. */
void *slab_take(struct slab *slab);

/* Overwrites the first four bytes. */
void slab_give(struct slab *slab, void *item);

static inline void *slab_at(const struct slab *slab, uint32_t number) {
  return slab->items + number * slab->item_bytes;
}

static inline uint32_t slab_number(const struct slab *slab, const void *item) {
  return ((const char *)item - slab->items) / slab->item_bytes;
}

struct key {
  uint64_t words[4];
};

/* The start of each record of a table. */
struct row {
  uint32_t link;
  uint32_t number; /* 0 while it is free */
  struct key key;
};

struct table {
  struct slab rows;
  struct map by_key;
};

void table_deinit(struct table *table);
void *table_find(const struct table *table, struct key key);

/* Adds a zeroed one if need be. NULL if it is full. */
void *table_add(struct table *table, struct key key);
void table_remove(struct table *table, void *record);

/* The first record in use after this one, or after NULL. Any may be removed on the way. */
void *table_next(const struct table *table, const void *record);

#endif
