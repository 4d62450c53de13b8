#include "order/file_view.h"

#include "base/memory.h"

/* A footprint cannot start at 0. */
enum { ORIGIN = 1 };
#define LARGEST_FILE (ADDRESS_LIMIT / 8)

static int64_t tile_end(const struct file_view *view) {
  return view->runs[view->run_count - 1].reach;
}

bool view_set_tile(struct file_view *view, const struct mpidbg_run *runs, uint32_t run_count,
                   int64_t size, int64_t extent) {
  if (!run_count || runs[0].offset < 0 || runs[run_count - 1].reach > LARGEST_FILE ||
      !scratch_reserve(&view->before, (run_count + 1) * sizeof(int64_t)))
    return false;
  int64_t *before = view->before.data;
  before[0] = 0;
  for (uint32_t i = 0; i < run_count; i++)
    before[i + 1] = before[i] + runs[i].count * runs[i].length;
  view->runs = runs;
  view->run_count = run_count;
  view->size = size;
  int64_t span = tile_end(view) - runs[0].offset;
  view->tiles_overlap = extent < span;
  view->extent = MAX(extent, span);
  return before[run_count] == size;
}

/* A filetype's displacements never go back, so its stream is in the order of the file. */
static int64_t bytes_before(const struct file_view *view, int64_t byte) {
  uint32_t first = first_run_reaching(view->runs, view->run_count, byte);
  int64_t bytes = ((const int64_t *)view->before.data)[first];
  for (uint32_t i = first; i < view->run_count && view->runs[i].offset < byte; i++) {
    const struct mpidbg_run *run = &view->runs[i];
    int64_t block = run_block_after(run, byte);
    bytes += block * run->length;
    bytes += block < run->count ? MAX(byte - run->offset - block * run->stride, 0) : 0;
  }
  return bytes;
}

int64_t view_stream_before(const struct file_view *view, int64_t byte) {
  byte -= view->displacement;
  if (!view->runs)
    return byte;
  int64_t tile = (byte - view->runs[0].offset) / view->extent;
  return tile * view->size + bytes_before(view, byte - tile * view->extent);
}

/* The byte of the file that has that one of the stream. */
static int64_t byte_of(const struct file_view *view, int64_t stream) {
  int64_t low = view->runs[0].offset, high = tile_end(view) - 1;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (bytes_before(view, middle + 1) > stream % view->size)
      high = middle;
    else
      low = middle + 1;
  }
  return view->displacement + stream / view->size * view->extent + low;
}

struct clipping {
  int64_t low, high;
  run_visitor *visit;
  void *context;
};

static bool visit_blocks(const struct clipping *clipping, const struct mpidbg_run *run,
                         int64_t first, int64_t count) {
  int64_t start = run->offset + first * run->stride;
  int64_t low = MAX(start, clipping->low), high = MIN(start + run->length, clipping->high);
  struct mpidbg_run part = {low, high - low, count > 1 ? run->stride : 0, count, 0};
  return count > 0 && clipping->visit(&part, clipping->context);
}

/* Its first and last blocks may be cut, and are then runs of their own. */
static bool clip(const struct mpidbg_run *shifted, void *context) {
  const struct clipping *clipping = context;
  struct mpidbg_run run = *shifted;
  run.offset -= ORIGIN;
  int64_t first = run_block_after(&run, clipping->low);
  int64_t end = run_block_after(&run, clipping->high + run.length - 1);
  if (first >= end)
    return false;
  bool cuts_first = run.offset + first * run.stride < clipping->low;
  bool cuts_last =
      end - first > cuts_first && run.offset + (end - 1) * run.stride + run.length > clipping->high;
  return visit_blocks(clipping, &run, first, cuts_first) ||
         visit_blocks(clipping, &run, first + cuts_first, end - first - cuts_first - cuts_last) ||
         visit_blocks(clipping, &run, end - 1, cuts_last);
}

bool view_visit(const struct file_view *view, int64_t start, int64_t bytes, run_visitor *visit,
                void *context) {
  if (start < 0 || bytes <= 0 || MAX(start, bytes) > LARGEST_FILE || view->displacement < 0 ||
      view->displacement > LARGEST_FILE)
    return false;
  if (!view->runs)
    return !visit(&(struct mpidbg_run){view->displacement + start, bytes, 0, 1, 0}, context);
  int64_t last = start + bytes - 1, tiles = last / view->size + 1;
  struct footprint footprint;
  if ((view->tiles_overlap && tiles > 1) || tiles - 1 > LARGEST_FILE / view->extent ||
      !footprint_init(&footprint, ORIGIN + view->displacement, tiles, view->extent, view->runs,
                      view->run_count))
    return false;
  struct clipping clipping = {byte_of(view, start), byte_of(view, last) + 1, visit, context};
  return !footprint_visit(&footprint, ORIGIN + clipping.low, ORIGIN + clipping.high, clip,
                          &clipping);
}
