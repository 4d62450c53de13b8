#include "base/words.h"

#include <string.h>

enum { CAPACITY_BITS = 25 };

struct pool word_pool;

/* Free blocks of 1, 2, 4, ... words, linked through their first word. */
static uint32_t first_free[CAPACITY_BITS + 1];

void words_init(void) {
  pool_init(&word_pool, MPIDBG_TABLE_WORDS, sizeof(uint64_t), 0, 1U << CAPACITY_BITS);
}

static unsigned size_class(size_t bytes) {
  unsigned order = 0;
  while ((sizeof(uint64_t) << order) < bytes)
    order++;
  return order;
}

static uint32_t take(size_t bytes) {
  unsigned order = size_class(bytes);
  if (order > CAPACITY_BITS)
    return 0;
  uint32_t block = first_free[order];
  if (!block)
    return pool_extend(&word_pool, 1U << order);
  memcpy(&first_free[order], words_at(block), sizeof(uint32_t));
  return block;
}

uint32_t words_store(const void *data, size_t bytes) {
  uint32_t block = take(bytes);
  if (block && bytes)
    memcpy(words_at(block), data, bytes);
  return block;
}

uint32_t words_store_text(const void *text, size_t bytes, unsigned unit) {
  uint32_t block = take(sizeof(struct mpidbg_text) + bytes);
  if (block) {
    struct mpidbg_text *head = words_at(block);
    *head = (struct mpidbg_text){bytes, unit};
    memcpy(head + 1, text, bytes);
  }
  return block;
}

void words_release(uint32_t block, size_t bytes) {
  if (!block)
    return;
  unsigned order = size_class(bytes);
  memcpy(words_at(block), &first_free[order], sizeof(uint32_t));
  first_free[order] = block;
}
