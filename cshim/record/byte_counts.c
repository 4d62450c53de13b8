#include "record/byte_counts.h"

#include "base/memory.h"

enum { WORD_BITS = 64, WORDS = 64, PAGE = WORD_BITS * WORDS, MOST_DIGITS = 64 };
enum { STEPS_FOR_BLOCK = 12, STEPS_FOR_WORD = 4, KEPT_BYTES = 1 << 20 };

/* One digit of the counts of one page. */
struct bitmap {
  uint32_t nonzero; /* words; or the next that is free */
  uint64_t words[WORDS];
};

static struct bitmap *bitmap_at(const struct byte_counts *counts, uint32_t index) {
  return (struct bitmap *)counts->bitmaps.data + index;
}

static uint64_t key_of(int64_t word, unsigned digit) {
  return (uint64_t)word / WORDS | (uint64_t)digit << 56;
}

static uint32_t create_bitmap(struct byte_counts *counts, uint64_t key) {
  uint32_t index = counts->first_free;
  if (index)
    counts->first_free = bitmap_at(counts, index)->nonzero;
  else if (scratch_reserve(&counts->bitmaps, ((size_t)counts->used + 2) * sizeof(struct bitmap)))
    index = ++counts->used;
  if (!index || !map_put(&counts->by_page, key, index)) {
    counts->incomplete = true;
    return 0;
  }
  *bitmap_at(counts, index) = (struct bitmap){0};
  return index;
}

/* Adds or subtracts one for each of the bytes in `bits`. What it carries goes to the next digit. */
static void change(struct byte_counts *counts, int64_t word, uint64_t bits, bool adds) {
  for (unsigned digit = 0; bits && digit < MOST_DIGITS; digit++) {
    uint64_t key = key_of(word, digit);
    uint32_t index = map_get(&counts->by_page, key);
    if (!index && !(index = create_bitmap(counts, key)))
      return;
    struct bitmap *bitmap = bitmap_at(counts, index);
    uint64_t old = bitmap->words[word % WORDS];
    bitmap->words[word % WORDS] = old ^ bits;
    bitmap->nonzero += (old == 0) - (old == bits);
    if (!bitmap->nonzero) {
      map_remove(&counts->by_page, key, index);
      bitmap->nonzero = counts->first_free;
      counts->first_free = index;
    }
    counts->digits = MAX(counts->digits, digit + 1);
    bits &= adds ? old : ~old;
  }
}

static int64_t find(const struct byte_counts *counts, int64_t word, uint64_t bits) {
  for (unsigned digit = 0; digit < counts->digits; digit++) {
    uint32_t index = map_get(&counts->by_page, key_of(word, digit));
    uint64_t both = index ? bitmap_at(counts, index)->words[word % WORDS] & bits : 0;
    if (both)
      return word * WORD_BITS + __builtin_ctzll(both);
  }
  return 0;
}

enum action { ADD, SUBTRACT, FIND };

struct walk {
  struct byte_counts *counts;
  enum action action;
  int64_t end;
  int64_t found;
};

static bool walk_run(const struct mpidbg_run *run, void *context) {
  struct walk *walk = context;
  for (int64_t block = 0; block < run->count && !walk->counts->incomplete; block++) {
    int64_t at = run->offset + block * run->stride;
    for (int64_t end = MIN(at + run->length, walk->end), bytes; at < end; at += bytes) {
      bytes = MIN(end - at, WORD_BITS - at % WORD_BITS);
      uint64_t bits = UINT64_MAX >> (WORD_BITS - bytes) << at % WORD_BITS;
      if (walk->action != FIND)
        change(walk->counts, at / WORD_BITS, bits, walk->action == ADD);
      else if ((walk->found = find(walk->counts, at / WORD_BITS, bits)))
        return true;
    }
  }
  return walk->counts->incomplete;
}

static int64_t walk_footprint(const struct footprint *footprint, struct walk walk) {
  footprint_visit(footprint, footprint->low, walk.end, walk_run, &walk);
  return walk.found;
}

void byte_counts_add(struct byte_counts *counts, const struct footprint *footprint, int64_t end) {
  walk_footprint(footprint, (struct walk){counts, ADD, end, 0});
}

void byte_counts_subtract(struct byte_counts *counts, const struct footprint *footprint,
                          int64_t end) {
  walk_footprint(footprint, (struct walk){counts, SUBTRACT, end, 0});
}

int64_t byte_counts_find(struct byte_counts *counts, const struct footprint *footprint) {
  return walk_footprint(footprint, (struct walk){counts, FIND, footprint->high, 0});
}

void byte_counts_clear(struct byte_counts *counts) {
  struct map *map = &counts->by_page;
  size_t map_bytes = map->entries ? ((size_t)map->mask + 1) * sizeof *map->entries : 0;
  if (counts->bitmaps.bytes > KEPT_BYTES) {
    scratch_release(&counts->bitmaps);
    memory_release(map->entries, map_bytes);
    *map = (struct map){0};
  } else if (map->entries && map->count) {
    memset(map->entries, 0, map_bytes);
    map->count = 0;
  }
  *counts = (struct byte_counts){*map, counts->bitmaps, .digits = 0};
}

/* In integers, as floating point would raise the program's exception flags. */
static int64_t cost_of_run(const struct mpidbg_run *run, int64_t copies, int64_t most) {
  int64_t cost = STEPS_FOR_BLOCK + run->length / WORD_BITS * STEPS_FOR_WORD;
  bool overflows = __builtin_mul_overflow(cost, run->count, &cost) ||
                   __builtin_mul_overflow(cost, copies, &cost);
  return overflows || cost > most ? most + 1 : cost;
}

int64_t byte_counts_cost(const struct footprint *footprint, int64_t most) {
  if (!footprint->runs)
    return cost_of_run(&footprint->single, 1, most);
  int64_t cost = 0;
  for (uint32_t i = 0; i < footprint->run_count && cost <= most; i++)
    cost += cost_of_run(&footprint->runs[i], footprint->count, most);
  return cost;
}
