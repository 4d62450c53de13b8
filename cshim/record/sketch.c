#include "record/sketch.h"

#include "base/words.h"

enum { COLUMNS = 1 << MPIDBG_SKETCH_COLUMN_BITS };

/* These two may leave a little more than the prime, which saves a comparison. */
static uint64_t reduced(uint64_t number) { return (number & MPIDBG_SKETCH_PRIME) + (number >> 61); }

static uint64_t product(uint64_t one, uint64_t other) {
  unsigned __int128 whole = (unsigned __int128)one * other;
  return reduced(((uint64_t)whole & MPIDBG_SKETCH_PRIME) + (uint64_t)(whole >> 61));
}

static void add_to_cell(struct mpidbg_cell *cell, const struct mpidbg_cell *change) {
  typedef uint64_t lanes __attribute__((vector_size(sizeof *cell), aligned(8), may_alias));
  lanes sums = *(lanes *)cell + *(const lanes *)change;
  *(lanes *)cell = (sums & MPIDBG_SKETCH_PRIME) + (sums >> 61);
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
#pragma GCC unroll 8
  for (int i = 0; i < MPIDBG_KEY_WORDS; i++) {
    uint64_t word = i ? entry->words[i - 1] : (uint64_t)entry->from << MPIDBG_RANK_BITS | entry->to;
    hash = hash_strong(hash, word);
    change.key[i] = product(change.weight, word);
  }
  change.check = product(change.weight, hash_key_word(hash_strong(hash, 0)));
  for (size_t row = 0; row < MPIDBG_SKETCH_ROWS; row++, hash >>= MPIDBG_SKETCH_COLUMN_BITS)
    add_to_cell(&cells[row * COLUMNS + hash % COLUMNS], &change);
}
