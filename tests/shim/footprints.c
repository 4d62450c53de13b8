/* Layouts, footprints and byte counts, against a flag or a counter for each byte. */
#include "property.h"
#include "random_buffer.h"

#include "record/byte_counts.h"

/* Across a boundary of the pages that byte counts are kept in. */
static const int64_t arena = 0x7f0000000000 + 123;

static bool mark_run(const struct mpidbg_run *run, void *visited) {
  for (int64_t block = 0; block < run->count; block++) {
    int64_t start = run->offset + block * run->stride - arena;
    CHECK(start >= 0 && run->length > 0 && start + run->length <= ARENA_BYTES);
    memset((bool *)visited + start, true, run->length);
  }
  return false;
}

PROPERTY(a_footprint_has_exactly_the_bytes_of_its_buffer) {
  for (int trial = 0; trial < 1000; trial++) {
    struct random_buffer buffer;
    bool visited[ARENA_BYTES] = {false};
    random_buffer_init(&buffer, arena);
    const struct footprint *footprint = &buffer.footprint;
    int64_t first = (bool *)memchr(buffer.has, true, ARENA_BYTES) - buffer.has;
    int64_t last = (bool *)memrchr(buffer.has, true, ARENA_BYTES) - buffer.has;
    CHECK(footprint->low == arena + first && footprint->high == arena + last + 1);
    CHECK(!footprint_visit(footprint, footprint->low, footprint->high, mark_run, visited));
    CHECK(memcmp(visited, buffer.has, sizeof visited) == 0);
    for (int probe = 0; probe < 30; probe++) {
      int64_t low = random_between(MAX(first - 4, 0), last);
      int64_t high = random_between(low + 1, MIN(low + 16, ARENA_BYTES));
      int64_t byte = footprint_touches(footprint, arena + low, arena + high) - arena;
      if (memchr(buffer.has + low, true, high - low))
        CHECK(low <= byte && byte < high && buffer.has[byte]);
      else
        CHECK(byte == -arena);
    }
    random_buffer_deinit(&buffer);
  }
}

PROPERTY(footprints_overlap_only_where_they_share_a_byte) {
  int outcomes[2] = {0};
  for (int trial = 0; trial < 1500; trial++) {
    struct random_buffer one, other;
    random_buffer_init(&one, arena);
    random_buffer_init(&other, arena);
    bool share = false;
    for (int64_t at = one.footprint.low - arena; at < one.footprint.high - arena; at++)
      share |= one.has[at] && other.has[at];
    int64_t byte = footprint_overlap(&one.footprint, &other.footprint, INT32_MAX);
    CHECK(share ? byte > 0 && one.has[byte - arena] && other.has[byte - arena] : byte == 0);
    /* In a hurry it may give up, but is never wrong. */
    int64_t hasty = footprint_overlap(&one.footprint, &other.footprint, random_size(7));
    CHECK(hasty == byte || hasty == -1);
    outcomes[share]++;
    random_buffer_deinit(&one);
    random_buffer_deinit(&other);
  }
  CHECK(MIN(outcomes[false], outcomes[true]) > 100);
}

static int64_t random_wild(void) {
  int64_t magnitude = (int64_t)(random_word() >> random_between(1, 63));
  return one_in(4) ? -magnitude : magnitude;
}

/* The program's arguments may be anything, and must not make the arithmetic overflow. */
PROPERTY(a_footprint_of_wild_arguments_is_refused_or_right) {
  for (int trial = 0; trial < 50000; trial++) {
    struct mpidbg_run run = {random_between(-64, 64), random_size(6), 0, 1, 0};
    run.reach = run_end(&run);
    uintptr_t address = random_wild();
    int64_t count = random_wild();
    int64_t extent = one_in(100) ? INT64_MIN : random_wild();
    __int128 span = (__int128)(count - 1) * extent;
    struct footprint footprint;
    if (footprint_init(&footprint, address, count, extent, &run, 1)) {
      CHECK(footprint.low > 0 && footprint.high <= ADDRESS_LIMIT);
      CHECK(footprint.low == (int64_t)address + run.offset + MIN(span, 0));
      CHECK(footprint.high == (int64_t)address + run.reach + MAX(span, 0));
    }
    if (count > 0 && footprint_init_dense(&footprint, address, count, run.length))
      CHECK(footprint.high == address + (__int128)count * run.length);
  }
}

PROPERTY(byte_counts_know_which_bytes_are_held) {
  enum { BUFFERS = 24 };
  static struct random_buffer buffers[BUFFERS];
  static int model[ARENA_BYTES];
  int64_t ends[BUFFERS] = {0}; /* of those that are counted */
  struct byte_counts counts = {0};
  for (int i = 0; i < BUFFERS; i++)
    random_buffer_init(&buffers[i], arena);
  for (int step = 0; step < 1500; step++) {
    /* Few at first, so that some searches find nothing. */
    int64_t i = random_between(0, MIN(step / 40, BUFFERS - 1));
    const struct footprint *footprint = &buffers[i].footprint;
    int change = ends[i] ? -1 : 1;
    int64_t end = one_in(4) ? random_between(footprint->low, footprint->high) : footprint->high;
    end = ends[i] ? ends[i] : end;
    (ends[i] ? byte_counts_subtract : byte_counts_add)(&counts, footprint, end);
    ends[i] = ends[i] ? 0 : end;
    for (int64_t at = footprint->low - arena; at < end - arena; at++)
      model[at] += buffers[i].has[at] ? change : 0;

    const struct random_buffer *sought = &buffers[random_between(0, BUFFERS - 1)];
    bool is_held = false;
    for (int64_t at = sought->footprint.low - arena; at < sought->footprint.high - arena; at++)
      is_held |= sought->has[at] && model[at];
    int64_t byte = byte_counts_find(&counts, &sought->footprint);
    CHECK(is_held ? byte && sought->has[byte - arena] && model[byte - arena] : !byte);
  }
  for (int i = 0; i < BUFFERS; i++)
    if (ends[i])
      byte_counts_subtract(&counts, &buffers[i].footprint, ends[i]);
  CHECK(!counts.incomplete && counts.by_page.count == 0);
  byte_counts_add(&counts, &buffers[0].footprint, INT64_MAX);
  byte_counts_clear(&counts);
  CHECK(!byte_counts_find(&counts, &buffers[0].footprint));
}
