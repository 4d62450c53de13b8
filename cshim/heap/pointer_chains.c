#include "heap/pointer_chains.h"

#include "base/map.h"
#include "base/memory.h"
#include "heap/blocks.h"
#include "heap/statics.h"

/* The limits of one search. Anything larger than an object is taken for an array of numbers. */
enum { OBJECT_BYTES = 4096, FRAME_END_BYTES = 8192, STATIC_BYTES = 1 << 17 };
enum { NEAR_FRAMES = 4, NEAR_BLOCKS = 128, FAR_BLOCKS = 32, MOST_HOPS = 3 };
enum { MOST_WORDS = 4096, MOST_HITS_IN_AREA = 16, MOST_KEPT = 256 };

struct word {
  struct mpidbg_pointer pointer;
  uint8_t hops; /* through heap blocks, from a variable to this word */
  bool is_kept;
};

struct search {
  struct range target, stack;
  uint64_t end;
  unsigned count, followed, kept_count;
  size_t static_bytes;
  struct word words[MOST_WORDS];
  struct mpidbg_pointer kept[MOST_KEPT];
  uint64_t copy[FRAME_END_BYTES / sizeof(uint64_t)];
};

static struct search *search;
static struct map visited; /* the starts of blocks */

static bool is_in(struct range range, uint64_t value) {
  return (int64_t)value >= range.low && (int64_t)value < range.high;
}

static bool is_near(uint64_t a, uint64_t b) { return a - b + INT32_MAX < UINT32_MAX; }

/* `address` is 0 for a register. A hit is kept at once, so that no other word takes its room. */
static void add(uint64_t address, uint64_t value, unsigned hops, bool is_static) {
  struct word word = {{address, value, block_look_up(value, false)}, hops, false};
  if (is_in(search->target, value) || value == search->end) {
    if (search->kept_count < MOST_KEPT)
      search->kept[search->kept_count++] = word.pointer;
    return;
  }
  bool leads_on = word.pointer.block_bytes || is_in(search->stack, value) ||
                  (!is_static && statics_are_writable_at((int64_t)value));
  if (leads_on && search->count < MOST_WORDS)
    search->words[search->count++] = word;
}

/* A table of rows points into one block any number of times. The nearest row is enough. */
static void scan(uint64_t low, uint64_t high, unsigned hops, bool is_static) {
  low += -low % sizeof(uint64_t);
  size_t count = high > low ? MIN(high - low, sizeof search->copy) / sizeof(uint64_t) : 0;
  if (!count || !memory_fetch(search->copy, low, count * sizeof(uint64_t)))
    return;
  size_t hits = 0, nearest = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t value = search->copy[i];
    if (is_in(search->target, value) && ++hits > MOST_HITS_IN_AREA)
      nearest = nearest && search->copy[nearest] >= value ? nearest : i;
    else if (value >= OBJECT_BYTES && !(value >> ADDRESS_BITS))
      add(low + i * sizeof value, value, hops, is_static);
  }
  if (nearest)
    add(low + nearest * sizeof(uint64_t), search->copy[nearest], hops, is_static);
}

/* Compilers keep a frame's large arrays together, and its other variables at one end. */
static void scan_frame(const struct mpidbg_frame *frame, uint64_t end) {
  for (size_t i = 0; i < COUNT_OF(frame->saved); i++)
    if (frame->saved[i] && !(frame->saved[i] >> ADDRESS_BITS))
      add(0, frame->saved[i], 0, false);
  if (end <= frame->sp || !is_near(end, frame->sp))
    return;
  scan(frame->sp, end, 0, false);
  if (end - frame->sp > FRAME_END_BYTES)
    scan(MAX(end - FRAME_END_BYTES, frame->sp + FRAME_END_BYTES), end, 0, false);
}

static bool scan_statics(int64_t low, int64_t high) {
  search->static_bytes += high - low;
  scan(low, high, 0, true);
  return search->static_bytes < STATIC_BYTES;
}

/* Breadth first, since a short chain is the likeliest. */
static void follow(unsigned most_blocks) {
  for (; search->followed < search->count && most_blocks; search->followed++) {
    const struct word *word = &search->words[search->followed];
    uint64_t start = word->pointer.value;
    if (word->pointer.block_bytes < sizeof start || word->hops == MOST_HOPS ||
        map_get(&visited, start) || !map_put(&visited, start, true))
      continue;
    most_blocks--;
    scan(start, start + MIN(word->pointer.block_bytes, OBJECT_BYTES), word->hops + 1, false);
  }
}

static bool leads_to_any(const struct mpidbg_pointer *from, unsigned first, unsigned last) {
  uint64_t bytes = from->block_bytes ? from->block_bytes : OBJECT_BYTES;
  for (unsigned i = first; i < last; i++)
    if (search->kept[i].address - from->value < bytes)
      return true;
  return false;
}

static void keep_chains(void) {
  for (unsigned first = 0, round = 0; round <= MOST_HOPS; round++) {
    unsigned last = search->kept_count;
    for (unsigned i = 0; i < search->count && search->kept_count < MOST_KEPT; i++) {
      struct word *word = &search->words[i];
      if (!word->is_kept && (word->is_kept = leads_to_any(&word->pointer, first, last)))
        search->kept[search->kept_count++] = word->pointer;
    }
    first = last;
  }
}

unsigned pointer_chains_to(struct range target, uint64_t end, const struct mpidbg_frame *frames,
                           unsigned depth, const struct mpidbg_pointer **words) {
  if (!search && !(search = memory_undumped(memory_allocate(sizeof *search), sizeof *search)))
    return 0;
  search->target = target;
  search->end = end;
  search->stack = (struct range){self.stack_low, self.stack_high};
  search->count = search->followed = search->kept_count = search->static_bytes = 0;
  map_clear(&visited);
  unsigned near = MIN(depth, NEAR_FRAMES);
  int64_t codes[NEAR_FRAMES];
  for (unsigned i = 0; i < near; i++) {
    codes[i] = (int64_t)frames[i].pc;
    scan_frame(&frames[i], i + 1 < depth ? frames[i + 1].sp : 0);
  }
  if (block_look_up(target.low, false)) /* it may start with a table of its own rows */
    scan(target.low, MIN(target.high, target.low + OBJECT_BYTES), MOST_HOPS, false);
  statics_each_small(codes, near, OBJECT_BYTES, scan_statics);
  follow(NEAR_BLOCKS);
  search->followed = search->count;
  for (unsigned i = near; i + 1 < depth; i++)
    scan_frame(&frames[i], frames[i + 1].sp);
  follow(FAR_BLOCKS);
  keep_chains();
  *words = search->kept;
  return search->kept_count;
}
