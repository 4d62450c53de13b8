#include "record/sketch.h"

#include "base/words.h"

enum { COLUMNS = 1 << MPIDBG_SKETCH_COLUMN_BITS };

/* These two may leave a little more than the prime, which saves a comparison. */
static uint64_t reduced(uint64_t number) { return (number & MPIDBG_SKETCH_PRIME) + (number >> 61); }

static uint64_t product(uint64_t one, uint64_t other) {
  unsigned __int128 whole = (unsigned __int128)one * other;
  return reduced(((uint64_t)whole & MPIDBG_SKETCH_PRIME) + (uint64_t)(whole >> 61));
}

static uint64_t signed_by(enum sketch_side side, uint64_t number) {
  return side == SKETCH_FROM ? number : reduced(2 * MPIDBG_SKETCH_PRIME - number);
}

static bool is_same(const struct sketch_entry *one, const struct sketch_entry *other) {
  return one->words[1] == other->words[1] && !memcmp(one, other, sizeof *one);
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

/* What an entry adds to one cell of each row. */
struct change {
  struct sketch_entry entry;
  struct mpidbg_cell amounts;
  uint32_t places[MPIDBG_SKETCH_ROWS];
};

static inline void work_out(struct change *change, enum sketch_side side, uint64_t weight) {
  const struct sketch_entry *entry = &change->entry;
  struct mpidbg_cell *amounts = &change->amounts;
  uint64_t hash = 0;
#pragma GCC unroll 8
  for (int i = 0; i < MPIDBG_KEY_WORDS; i++) {
    uint64_t word = i ? entry->words[i - 1] : (uint64_t)entry->from << MPIDBG_RANK_BITS | entry->to;
    hash = hash_strong(hash, word);
    amounts->key[i] = signed_by(side, product(weight, word));
  }
  amounts->check = signed_by(side, product(weight, hash_key_word(hash_strong(hash, 0))));
  amounts->weight = signed_by(side, weight);
  amounts->count = sketch_number(side == SKETCH_FROM ? entry->count : -entry->count);
#pragma GCC unroll 4
  for (size_t row = 0; row < MPIDBG_SKETCH_ROWS; row++, hash >>= MPIDBG_SKETCH_COLUMN_BITS)
    change->places[row] = row * COLUMNS + hash % COLUMNS;
}

void sketch_add(enum mpidbg_sketch sketch, enum sketch_side side,
                const struct sketch_entry *entry) {
  static struct change latest[MPIDBG_SKETCH_COUNT][2]; /* the types of a line seldom change */
  struct mpidbg_cell *cells = cells_of(sketch);
  if (!cells) {
    note_gap(MPIDBG_GAP_TALLIES);
    return;
  }
  struct change *change = &latest[sketch][side];
  if (!is_same(&change->entry, entry)) {
    change->entry = *entry;
    if (entry->weight == 1) /* as of a tag that is used once, which needs no multiplying */
      work_out(change, side, 1);
    else
      work_out(change, side, entry->weight);
  }
  struct mpidbg_cell amounts = change->amounts;
#pragma GCC unroll 4
  for (size_t row = 0; row < MPIDBG_SKETCH_ROWS; row++)
    add_to_cell(&cells[change->places[row]], &amounts);
}
