/* Lists of ranges, against a flag for each byte; and the index of spans, against a linear search. */
#include "property.h"

#include "base/memory.h"
#include "base/range_index.h"
#include "base/ranges.h"

enum { BYTES = 400 };

static struct range random_range(void) {
  int64_t low = random_between(0, BYTES);
  return (struct range){low, random_between(low, MIN(low + 12, BYTES))};
}

static void fill(struct ranges *ranges, bool model[BYTES]) {
  ranges->count = 0;
  for (int64_t left = random_size(7) - 1; left; left--) {
    struct range range = random_range();
    CHECK(ranges_add(ranges, range));
    memset(model + range.low, true, range.high - range.low);
  }
  ranges_normalize(ranges);
}

/* A normalized list has one form for each set of bytes. */
static void check_equal(const struct ranges *ranges, const bool model[BYTES]) {
  size_t count = 0;
  for (int64_t low = 0, high; low < BYTES; low = high + 1) {
    for (high = low; high < BYTES && model[high];)
      high++;
    if (high == low)
      continue;
    CHECK(count < ranges->count);
    const struct range *range = range_at(ranges, count++);
    CHECK(range->low == low && range->high == high);
  }
  CHECK(count == ranges->count);
}

PROPERTY(ranges_are_sets_of_bytes) {
  struct ranges some = {0}, others = {0}, rest = {0};
  for (int trial = 0; trial < 500; trial++) {
    bool in_some[BYTES] = {false}, in_others[BYTES] = {false};
    fill(&some, in_some);
    fill(&others, in_others);
    check_equal(&some, in_some);
    for (int probe = 0; probe < 20; probe++) {
      struct range range = random_range();
      bool touches = memchr(in_some + range.low, true, range.high - range.low);
      CHECK(ranges_touch(&some, range) == touches);
    }
    ranges_subtract(&some, &others, &rest);
    for (int i = 0; i < BYTES; i++)
      in_some[i] &= !in_others[i];
    check_equal(&rest, in_some);
  }
}

PROPERTY(ranges_round_to_pages) {
  int64_t page = (int64_t)page_bytes();
  for (int trial = 0; trial < 1000; trial++) {
    int64_t low = random_between(1, 8) * page + random_between(-2, 2);
    struct range range = {low, low + random_between(1, 8) * page + random_between(-2, 2)};
    struct range outer = range_outer_pages(range);
    struct range inner = range_inner_pages(range);
    for (int64_t start = 0; start < 20 * page; start += page) {
      CHECK((outer.low <= start && start < outer.high) == (range.low < start + page && start < range.high));
      CHECK((inner.low <= start && start < inner.high) == (range.low <= start && start + page <= range.high));
    }
  }
}

enum { SPANS = 400 };

static struct span nodes[SPANS + 1];
static struct {
  struct range range;
  uint64_t shape;
  bool is_in, was_seen;
} spans[SPANS + 1];

static bool note_visit(uint32_t number, void *range) {
  CHECK(spans[number].is_in && ranges_meet(spans[number].range, *(struct range *)range));
  spans[number].was_seen = true;
  return false;
}

static bool choose_some(uint32_t number, void *unused) {
  (void)number, (void)unused;
  return one_in(4);
}

static bool are_twins(uint32_t one, uint32_t other) {
  return spans[one].shape == spans[other].shape && spans[one].range.low == spans[other].range.low &&
         spans[one].range.high == spans[other].range.high;
}

static void check_search(const struct range_index *index, struct range range) {
  int64_t steps = 0;
  for (uint32_t number = 1; number <= SPANS; number++)
    spans[number].was_seen = false;
  CHECK(!range_index_search(index, range.low, range.high, note_visit, &range, &steps));
  /* Those that are set aside are the caller's to go through. */
  uint32_t aside = index->aside;
  for (uint32_t left = index->by_class[SPANS_ASIDE].filed; left; left--) {
    CHECK(spans[aside].is_in && !spans[aside].was_seen);
    spans[aside].was_seen = true;
    aside = nodes[aside].next;
  }
  CHECK(aside == index->aside);
  for (uint32_t number = 1; number <= SPANS; number++) {
    if (!spans[number].is_in || !ranges_meet(spans[number].range, range))
      continue;
    CHECK(range_index_surround(index, range.low, range.high));
    CHECK(range_index_may_meet(index, range.low, range.high));
    uint32_t twin = spans[number].was_seen ? number : 1;
    while (twin <= SPANS && !(spans[twin].was_seen && are_twins(number, twin)))
      twin++;
    CHECK(twin <= SPANS);
  }
}

static struct range random_span(void) {
  int64_t low = 0x7f0000000000 + random_size(26);
  return (struct range){low, low + random_size(one_in(20) ? 24 : 10)};
}

PROPERTY(the_index_finds_each_span_or_its_twin) {
  struct range_index index;
  CHECK(range_index_init(&index, nodes, sizeof *nodes));
  for (int step = 0; step < 3000; step++) {
    uint32_t number = random_between(1, SPANS);
    uint32_t other = random_between(1, SPANS);
    if (spans[number].is_in) {
      range_index_remove(&index, number);
    } else {
      struct range range = spans[other].is_in && one_in(2) ? spans[other].range : random_span();
      spans[number].range = range;
      spans[number].shape = one_in(4);
      range_index_add(&index, number, range.low, range.high, spans[number].shape);
    }
    spans[number].is_in = !spans[number].is_in;
    if (step > 1500 && one_in(200))
      range_index_set_aside(&index, choose_some, NULL);
    struct range near = spans[other].range;
    struct range last_byte = {near.high - 1, near.high};
    check_search(&index, spans[other].is_in && one_in(2) ? last_byte : random_span());
  }
  for (uint32_t number = 1; number <= SPANS; number++)
    if (spans[number].is_in)
      range_index_remove(&index, number);
  CHECK(!index.filed && !index.aside && !range_index_may_meet(&index, 1, INT64_MAX));
}
