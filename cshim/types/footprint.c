#include "types/footprint.h"

#include <stdlib.h>

enum { STEPS_FOR_PAIR = 12, STEPS_FOR_BLOCK = 4 };

int64_t footprint_steps;

bool footprint_init(struct footprint *footprint, uintptr_t address, int64_t count, int64_t extent,
                    const struct mpidbg_run *runs, uint32_t run_count) {
  int64_t span = 0;
  if (count <= 0 || !run_count || __builtin_mul_overflow(count - 1, extent, &span) ||
      span >= ADDRESS_LIMIT || span <= -ADDRESS_LIMIT)
    return false;
  extent = count > 1 ? extent : 0; /* that of a single element may be too large to negate */
  uint64_t base = address + MIN(span, 0);
  footprint->low = (int64_t)(base + runs[0].offset);
  footprint->high = (int64_t)(base + llabs(span) + runs[run_count - 1].reach);
  if (footprint->low <= 0 || footprint->high <= footprint->low || footprint->high > ADDRESS_LIMIT)
    return false;
  footprint->single = runs[0];
  footprint->single.offset = footprint->low;
  if (run_count == 1 && run_repeat(&footprint->single, count, llabs(extent))) {
    footprint->runs = NULL;
    return true;
  }
  footprint->base = (int64_t)base;
  footprint->count = extent ? count : 1;
  footprint->extent = extent ? llabs(extent) : 1;
  footprint->runs = runs;
  footprint->run_count = run_count;
  return true;
}

/* Visits one run of the layout in `count` elements, in as few calls as it can. */
static bool visit_copies(struct mpidbg_run run, int64_t count, int64_t extent, run_visitor *visit,
                         void *context) {
  if (run_repeat(&run, count, extent))
    return visit(&run, context);
  for (int64_t i = 0; i < count; i++, run.offset += extent)
    if (visit(&run, context))
      return true;
  return false;
}

bool footprint_visit(const struct footprint *footprint, int64_t low, int64_t high,
                     run_visitor *visit, void *context) {
  low = MAX(low, footprint->low);
  high = MIN(high, footprint->high);
  if (low >= high)
    return false;
  if (!footprint->runs)
    return visit(&footprint->single, context);
  int64_t extent = footprint->extent;
  int64_t past = low - footprint->base - footprint->runs[footprint->run_count - 1].reach;
  int64_t first = past < 0 ? 0 : past / extent + 1;
  int64_t count = MIN((high - 1 - footprint->low) / extent + 1, footprint->count) - first;
  if (count <= 0)
    return false;
  int64_t base = footprint->base + first * extent;
  uint32_t i =
      first_run_reaching(footprint->runs, footprint->run_count, low - base - (count - 1) * extent);
  for (; i < footprint->run_count && base + footprint->runs[i].offset < high; i++) {
    struct mpidbg_run run = footprint->runs[i];
    run.offset += base;
    if (visit_copies(run, count, extent, visit, context))
      return true;
  }
  return false;
}

static int64_t run_touches(const struct mpidbg_run *run, int64_t low, int64_t high) {
  int64_t block = run_block_after(run, low);
  int64_t start = run->offset + block * run->stride;
  return block < run->count && start < high ? MAX(start, low) : 0;
}

static int64_t runs_overlap(const struct mpidbg_run *a, const struct mpidbg_run *b) {
  if (a->stride == b->stride) {
    /* Blocks that meet still meet one step earlier, until one of them is its run's first. */
    int64_t byte = run_touches(a, b->offset, b->offset + b->length);
    return byte ? byte : run_touches(b, a->offset, a->offset + a->length);
  }
  if (a->count > b->count)
    return runs_overlap(b, a);
  for (int64_t block = run_block_after(a, b->offset); block < a->count; block++) {
    int64_t start = a->offset + block * a->stride;
    footprint_steps += STEPS_FOR_BLOCK;
    if (start >= run_end(b))
      break;
    int64_t byte = run_touches(b, start, start + a->length);
    if (byte)
      return byte;
  }
  return 0;
}

struct search {
  const struct footprint *other;
  struct mpidbg_run run;
  int64_t byte;
  int64_t deadline;
};

static bool meets_run(const struct mpidbg_run *run, void *context) {
  struct search *search = context;
  footprint_steps += STEPS_FOR_PAIR;
  return (search->byte = runs_overlap(&search->run, run)) != 0;
}

static bool meets_other(const struct mpidbg_run *run, void *context) {
  struct search *search = context;
  search->run = *run;
  if ((footprint_steps += STEPS_FOR_PAIR) > search->deadline) {
    search->byte = -1;
    return true;
  }
  return footprint_visit(search->other, run->offset, run_end(run), meets_run, search);
}

int64_t footprint_touches(const struct footprint *footprint, int64_t low, int64_t high) {
  struct mpidbg_run range = {low, high - low, 0, 1, 0};
  struct search search = {.other = footprint, .deadline = INT64_MAX};
  meets_other(&range, &search);
  return search.byte;
}

int64_t footprint_overlap(const struct footprint *a, const struct footprint *b,
                          int64_t most_steps) {
  struct search search = {.other = b, .deadline = footprint_steps + most_steps};
  footprint_visit(a, b->low, b->high, meets_other, &search);
  return search.byte;
}
