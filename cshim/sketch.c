#include "sketch.h"

#include "words.h"

enum { COLUMNS = 1 << MPIDBG_SKETCH_COLUMN_BITS };

static uint64_t product(uint64_t one, uint64_t other) {
  unsigned __int128 whole = (unsigned __int128)one * other;
  return sketch_sum((uint64_t)whole & MPIDBG_SKETCH_PRIME, (uint64_t)(whole >> 61));
}

static struct mpidbg_cell *cells_of(enum mpidbg_sketch sketch) {
  enum { WORDS = MPIDBG_SKETCH_ROWS * (size_t)COLUMNS * sizeof(struct mpidbg_cell) / 8 };
  if (!header->sketches[sketch])
    header->sketches[sketch] = pool_extend(&word_pool, WORDS);
  return header->sketches[sketch] ? words_at(header->sketches[sketch]) : NULL;
}

void sketch_add(enum mpidbg_sketch sketch, enum sketch_side side,
                const struct sketch_entry *entry) {
  struct mpidbg_cell *cells = cells_of(sketch);
  if (!cells) {
    note_gap(MPIDBG_GAP_TALLIES);
    return;
  }
  struct mpidbg_cell change = {
      .weight = side == SKETCH_FROM ? entry->weight : MPIDBG_SKETCH_PRIME - entry->weight,
      .count = sketch_number(side == SKETCH_FROM ? entry->count : -entry->count),
  };
  uint64_t hash = 0;
  for (int i = 0; i < MPIDBG_KEY_WORDS; i++) {
    uint64_t word = i ? entry->words[i - 1] : (uint64_t)entry->from << MPIDBG_RANK_BITS | entry->to;
    hash = hash_strong(hash, word);
    change.key[i] = product(change.weight, word);
  }
  change.check = product(change.weight, sketch_word(hash_strong(hash, 0)));
  for (size_t row = 0; row < MPIDBG_SKETCH_ROWS; row++, hash >>= MPIDBG_SKETCH_COLUMN_BITS) {
    struct mpidbg_cell *cell = &cells[row * COLUMNS + hash % COLUMNS];
    cell->weight = sketch_sum(cell->weight, change.weight);
    cell->count = sketch_sum(cell->count, change.count);
    cell->check = sketch_sum(cell->check, change.check);
    for (int i = 0; i < MPIDBG_KEY_WORDS; i++)
      cell->key[i] = sketch_sum(cell->key[i], change.key[i]);
  }
}
