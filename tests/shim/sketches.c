/* The sketch, against plain arithmetic on 128 bits that follows contract/counts.h. */
#include "property.h"

#include "base/words.h"
#include "record/sketch.h"

enum { COLUMNS = 1 << MPIDBG_SKETCH_COLUMN_BITS };

static struct mpidbg_cell model[MPIDBG_SKETCH_ROWS][COLUMNS];

static void add_product(uint64_t *sum, __int128 one, uint64_t other) {
  __int128 prime = MPIDBG_SKETCH_PRIME;
  *sum = (uint64_t)(((*sum + one * other) % prime + prime) % prime);
}

static void add_to_model(const struct sketch_entry *entry, int sign) {
  uint64_t key[MPIDBG_KEY_WORDS] = {(uint64_t)entry->from << MPIDBG_RANK_BITS | entry->to};
  uint64_t hash = 0;
  memcpy(key + 1, entry->words, sizeof entry->words);
  for (int i = 0; i < MPIDBG_KEY_WORDS; i++)
    hash = hash_strong(hash, key[i]);
  __int128 weight = sign * (__int128)entry->weight;
  for (int row = 0; row < MPIDBG_SKETCH_ROWS; row++) {
    struct mpidbg_cell *cell = &model[row][(hash >> row * MPIDBG_SKETCH_COLUMN_BITS) % COLUMNS];
    add_product(&cell->weight, weight, 1);
    add_product(&cell->count, sign * entry->count, 1);
    add_product(&cell->check, weight, hash_key_word(hash_strong(hash, 0)));
    for (int i = 0; i < MPIDBG_KEY_WORDS; i++)
      add_product(&cell->key[i], weight, key[i]);
  }
}

/* Often the least or the most, where a reduction would go wrong. */
static int64_t random_up_to(int64_t most) { return one_in(4) ? one_in(2) * most : random_between(0, most); }

static struct sketch_entry random_entry(void) {
  struct sketch_entry entry = {0};
  entry.from = (int)random_up_to((1 << MPIDBG_RANK_BITS) - 1);
  entry.to = (int)random_up_to((1 << MPIDBG_RANK_BITS) - 1);
  entry.weight = random_up_to(MPIDBG_SKETCH_PRIME);
  entry.count = random_size(40) - 2;
  for (size_t i = 0; i < COUNT_OF(entry.words); i++)
    entry.words[i] = random_up_to((INT64_C(1) << MPIDBG_KEY_BITS) - 1);
  return entry;
}

PROPERTY(a_sketch_keeps_only_what_does_not_balance) {
  open_state_file();
  for (int step = 0; step < 20000; step++) {
    struct sketch_entry entry = random_entry();
    if (one_in(50)) {
      bool sends = one_in(2);
      sketch_add(MPIDBG_SKETCH_CHANNELS, sends ? SKETCH_FROM : SKETCH_TO, &entry);
      add_to_model(&entry, sends ? 1 : -1);
      continue;
    }
    /* What is sent at once may be received in two parts. */
    struct sketch_entry part = entry;
    sketch_add(MPIDBG_SKETCH_CHANNELS, SKETCH_FROM, &entry);
    entry.weight -= part.weight = random_up_to((int64_t)entry.weight);
    entry.count -= part.count = random_size(20);
    sketch_add(MPIDBG_SKETCH_CHANNELS, SKETCH_TO, &part);
    sketch_add(MPIDBG_SKETCH_CHANNELS, SKETCH_TO, &entry);
  }
  const uint64_t *words = words_at(header->sketches[MPIDBG_SKETCH_CHANNELS]);
  for (size_t i = 0; i < sizeof model / sizeof *words; i++) {
    uint64_t expected;
    memcpy(&expected, (const char *)model + i * sizeof expected, sizeof expected);
    CHECK(words[i] % MPIDBG_SKETCH_PRIME == expected);
  }
  CHECK(!header->sketches[MPIDBG_SKETCH_TYPES]);
}
