#include "types/layout.h"

#include <stdlib.h>

/* A run of one block has stride 0; any other has gaps, so its stride exceeds its length. */
static struct mpidbg_run make_run(int64_t offset, int64_t length, int64_t stride, int64_t count) {
  if (count == 1 || stride <= length)
    return (struct mpidbg_run){offset, (count - 1) * stride + length, 0, 1, 0};
  return (struct mpidbg_run){offset, length, stride, count, 0};
}

bool run_repeat(struct mpidbg_run *run, int64_t count, int64_t stride) {
  int64_t offset = run->offset + MIN(0, (count - 1) * stride);
  stride = llabs(stride);
  if (count == 1 || stride == 0)
    return true;
  if (run->count == 1)
    *run = make_run(offset, run->length, stride, count);
  else if (stride <= run->length)
    *run = make_run(offset, run->length + (count - 1) * stride, run->stride, run->count);
  else if (stride == run->stride * run->count)
    *run = make_run(offset, run->length, run->stride, run->count * count);
  else
    return false;
  return true;
}

static bool absorb(struct mpidbg_run *last, const struct mpidbg_run *next) {
  int64_t distance = next->offset - last->offset;
  if (next->count != 1 || distance < 0)
    return false;
  if (last->count == 1 && distance <= last->length)
    last->length = MAX(last->length, distance + next->length);
  else if (last->length == next->length && last->count == 1)
    *last = make_run(last->offset, last->length, distance, 2);
  else if (last->length == next->length && distance == last->stride * last->count)
    last->count++;
  else
    return false;
  return true;
}

static void push(struct layout *layout, struct mpidbg_run run) {
  if (layout->unknown || (layout->count && absorb(&layout->runs[layout->count - 1], &run)))
    return;
  if (layout->count == layout->capacity) {
    uint32_t capacity = MAX(4, 2 * layout->capacity);
    void *runs = capacity <= LAYOUT_MAX_RUNS ? realloc(layout->runs, capacity * sizeof run) : NULL;
    if (!runs) {
      layout->unknown = true;
      return;
    }
    layout->runs = runs;
    layout->capacity = capacity;
  }
  layout->runs[layout->count++] = run;
}

void layout_add_bytes(struct layout *layout, int64_t offset, int64_t length) {
  if (length > 0)
    push(layout, make_run(offset, length, 0, 1));
}

/* A lattice in two directions takes one run for each step of the shorter. */
static void push_lattice(struct layout *layout, struct mpidbg_run run, int64_t count,
                         int64_t stride) {
  if (count > run.count) {
    struct mpidbg_run across = make_run(run.offset, run.length, 0, 1);
    run_repeat(&across, count, stride);
    count = run.count;
    stride = run.stride;
    run = across;
  }
  for (int64_t i = 0; i < count && !layout->unknown; i++, run.offset += stride)
    push(layout, run);
}

void layout_add(struct layout *layout, const struct layout *part, int64_t offset, int64_t count,
                int64_t stride) {
  if (count <= 0)
    return;
  layout->unknown |= part->unknown;
  for (uint32_t i = 0; i < part->count && !layout->unknown; i++) {
    struct mpidbg_run run = part->runs[i];
    run.offset += offset;
    if (run_repeat(&run, count, stride))
      push(layout, run);
    else
      push_lattice(layout, run, count, stride);
  }
}

static int by_offset(const void *left, const void *right) {
  int64_t a = ((const struct mpidbg_run *)left)->offset;
  int64_t b = ((const struct mpidbg_run *)right)->offset;
  return (a > b) - (a < b);
}

void layout_finish(struct layout *layout) {
  if (layout->count > 1)
    qsort(layout->runs, layout->count, sizeof *layout->runs, by_offset);
  int64_t reach = INT64_MIN;
  for (uint32_t i = 0; i < layout->count; i++)
    layout->runs[i].reach = reach = MAX(reach, run_end(&layout->runs[i]));
}

void layout_deinit(struct layout *layout) {
  free(layout->runs);
  *layout = (struct layout){0};
}
