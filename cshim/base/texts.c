#include "base/texts.h"

#include "base/map.h"
#include "base/words.h"

enum { SHARE_OF_WORDS = 8 };

static struct map by_content;
static size_t stored_bytes;

struct text {
  struct mpidbg_text head;
  const void *data;
};

static bool matches(uint32_t block, const void *key) {
  const struct text *text = key;
  const struct mpidbg_text *head = words_at(block);
  return head->bytes == text->head.bytes && head->unit == text->head.unit &&
         memcmp(head + 1, text->data, head->bytes) == 0;
}

uint32_t text_intern(const void *data, size_t bytes, unsigned unit) {
  uint64_t hash = hash_bytes(unit, data, bytes);
  uint32_t block = map_find(&by_content, hash, matches, &(struct text){{bytes, unit}, data});
  /* A program can make up names without end, and must leave room for its datatypes. */
  if (block || stored_bytes > word_pool.table->capacity / SHARE_OF_WORDS * sizeof(uint64_t))
    return block;
  if ((block = words_store_text(data, bytes, unit))) {
    stored_bytes += sizeof(struct mpidbg_text) + bytes;
    map_add(&by_content, hash, block);
  }
  return block;
}
