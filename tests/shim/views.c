/* The views of files and the excerpts of writes, against a flag for each byte. */
#include "property.h"

#include "base/memory.h"
#include "order/file_view.h"
#include "types/excerpt.h"

enum { FILE_BYTES = 1 << 16 };

static bool mark_run(const struct mpidbg_run *run, void *visited) {
  CHECK(run->length > 0 && (run->count == 1 || run->stride > run->length) && run_end(run) <= FILE_BYTES);
  for (int64_t block = 0; block < run->count; block++)
    for (int64_t i = 0; i < run->length; i++)
      CHECK(!((char *)visited)[run->offset + block * run->stride + i]++);
  return false;
}

/* Blocks within blocks, as a subarray has them. Returns its extent. */
static int64_t random_tile(struct layout *tile) {
  int64_t extent = 0;
  for (int64_t blocks = random_between(1, 3); blocks--; extent += random_between(0, 2)) {
    int64_t length = random_between(1, 4);
    layout_add_bytes(tile, extent += random_between(0, 2), length);
    extent += length;
  }
  for (int64_t axes = random_between(0, 2); axes--;) {
    struct layout whole = {0};
    int64_t count = random_between(1, 6), start = random_between(0, 1);
    layout_add(&whole, tile, start * extent, count, extent);
    extent *= start + count + random_between(0, 1);
    layout_deinit(tile);
    *tile = whole;
  }
  layout_finish(tile);
  return extent;
}

PROPERTY(a_view_puts_each_byte_where_its_tiles_do) {
  static char shown[FILE_BYTES], visited[FILE_BYTES];
  for (int trial = 0; trial < 500; trial++) {
    struct layout tile = {0};
    struct file_view view = {.displacement = random_between(0, 50)};
    int64_t extent = random_tile(&tile), tiles = random_between(1, 20), size = 0;
    memset(shown, 0, sizeof shown), memset(visited, 0, sizeof visited);
    for (uint32_t i = 0; i < tile.count; i++) {
      size += tile.runs[i].count * tile.runs[i].length;
      struct mpidbg_run run = tile.runs[i];
      run.offset += view.displacement;
      for (int64_t left = tiles; left--; run.offset += extent)
        mark_run(&run, shown);
    }
    CHECK(view_set_tile(&view, tile.runs, tile.count, size, extent));
    int64_t start = random_between(0, tiles * size - 1), bytes = random_between(1, tiles * size - start);
    CHECK(view_visit(&view, start, bytes, mark_run, visited));
    for (int64_t byte = 0, stream = 0; byte < view.displacement + (tiles + 1) * extent; stream += shown[byte++]) {
      CHECK(visited[byte] == (shown[byte] && start <= stream && stream < start + bytes));
      CHECK(!shown[byte] || view_stream_before(&view, byte) == stream);
    }
    scratch_release(&view.before);
    layout_deinit(&tile);
  }
}

static bool share_a_byte(struct mpidbg_run one, struct mpidbg_run other) {
  struct excerpt a = excerpt_of(one), b = excerpt_of(other);
  for (bool goes_on = excerpt_next(&a) && excerpt_next(&b); goes_on; goes_on = excerpt_next(a.piece.high < b.piece.high ? &a : &b))
    if (ranges_meet(a.piece, b.piece))
      return true;
  return false;
}

PROPERTY(an_excerpt_is_short_and_lies_in_its_run) {
  for (int trial = 0; trial < 2000; trial++) {
    struct mpidbg_run run = {random_size(40) - 1, random_size(24), 0, one_in(2) ? 1 : random_size(12), 0};
    run.stride = run.count != 1 ? run.length + random_size(20) : 0;
    int64_t end = 0;
    for (struct excerpt excerpt = excerpt_of(run); excerpt_next(&excerpt); end = excerpt.piece.high) {
      int64_t block = run_block_after(&run, excerpt.piece.low), start = run.offset + block * run.stride;
      CHECK(end || excerpt.piece.low == run.offset);
      CHECK(MAX(end, start) <= excerpt.piece.low && excerpt.piece.low < excerpt.piece.high && excerpt.piece.high <= start + run.length);
    }
    CHECK(end == run_end(&run) && excerpt_bytes(run) < (run.count == 1 ? 1024 : 12000));
  }
}

PROPERTY(an_excerpt_has_the_cells_that_are_near_an_end_for_their_alignment) {
  for (int trial = 0; trial < 300; trial++) {
    int64_t first = random_size(30), last = first + 32 + random_size(13);
    struct excerpt excerpt = excerpt_of((struct mpidbg_run){8 * first, 8 * (last + 1 - first), 0, 1, 0});
    for (int64_t cell = first; cell <= last; cell++)
      if (MIN(cell - first, last - cell) < 4 * (cell & -cell))
        CHECK(excerpt_next(&excerpt) && excerpt.piece.low == 8 * cell);
    CHECK(!excerpt_next(&excerpt));
  }
}

PROPERTY(writes_that_overlap_at_their_ends_have_a_byte_to_compare) {
  for (int trial = 0; trial < 5000; trial++) {
    int64_t shared = random_size(20), before = random_size(24) - 1, after = random_size(24) - 1, rows = one_in(2) ? 1 : random_size(8);
    int64_t stride = rows > 1 ? before + shared + after + random_size(10) : 0;
    struct mpidbg_run left = {random_size(30) - 1, before + shared, stride, rows, 0};
    CHECK(share_a_byte(left, (struct mpidbg_run){left.offset + before, shared + after, stride, rows, 0}));
    struct mpidbg_run below = left;
    below.offset += random_between(0, rows - 1) * stride;
    CHECK(share_a_byte(left, below));
  }
}
