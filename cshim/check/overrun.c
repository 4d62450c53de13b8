#include "check/overrun.h"

#include "check/locals.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "heap/inflight_filter.h"
#include "heap/region.h"
#include "record/observation.h"
#include "stack/site.h"
#include "types/datatype.h"

#include <stdlib.h>

/* Displacements may lead from one variable to another, so leaving the first proves nothing. */
static bool is_meant_for_one_object(const struct piece *piece, const struct footprint *footprint,
                                    const struct region *region) {
  struct piece first = *piece;
  struct footprint element;
  first.count = 1;
  if (piece_footprint(&first, &element) && region->low <= element.low &&
      element.high <= region->high)
    return llabs(datatype_at(piece->datatype)->extent) <= region->high - region->low;
  return region->kind == REGION_HEAP && heap_separates_blocks() &&
         footprint_touches(footprint, region->high, region->high + 1);
}

/* Once for each line, as an oversized receive may come a million times. */
static bool is_bypassed(uint32_t site) {
  static struct map looked_at;
  if (!map_get(&looked_at, site_line(site)) && map_put(&looked_at, site_line(site), true)) {
    state_unlock();
    bypass_look();
    state_lock();
  }
  return bypass_was_seen();
}

static bool is_certain(const struct footprint *footprint, const struct region *region) {
  if (region->kind != REGION_HEAP)
    return region->name != NULL;
  struct block block = {region->low, region->high - region->low};
  return block_around(MAX(footprint->low, region->low), true).start == block.start &&
         heap_confirms(block);
}

static struct mpidbg_finding with_bounds(struct mpidbg_finding finding,
                                         const struct footprint *footprint,
                                         const struct region *region) {
  finding.offset = footprint->low - region->low;
  finding.bytes = region->high - region->low;
  finding.reach = footprint->high - region->low;
  return finding;
}

static __attribute__((noinline)) void examine(const struct call *call, struct piece *piece,
                                              const struct footprint *footprint,
                                              struct region region) {
  bool scattered = datatype_private(piece->datatype)->scattered;
  if (region.kind == REGION_UNKNOWN && !scattered)
    region = *region_of(footprint->high - 1); /* it may start before its block */
  if (!is_certain(footprint, &region) ||
      (scattered && !is_meant_for_one_object(piece, footprint, &region)) ||
      (region.kind == REGION_HEAP && is_bypassed(call->record->site)))
    return;
  bool may_fit = piece->role == MPIDBG_ROLE_RECV && call->traits & CALL_TAKES_ANY_LENGTH &&
                 footprint->low >= region.low;
  struct mpidbg_finding finding =
      with_bounds(finding_about_call(may_fit ? MPIDBG_FINDING_OVERSIZED : MPIDBG_FINDING_OVERRUN,
                                     call, piece->role),
                  footprint, &region);
  finding_report_named(&finding, region.name);
  piece->oversized = may_fit;
  piece->limit = MIN(region.high, footprint->high);
  piece->faulty = true;
}

/* Nothing tells one variable of a frame from the next, but none reaches past the frame's end. */
static __attribute__((noinline)) void examine_frame(const struct call *call, struct piece *piece,
                                                    const struct footprint *footprint) {
  struct frame_bounds frame = scope_exact_frame(footprint->low, call->pc);
  if (frame.high && frame.high < footprint->high)
    examine(call, piece, footprint,
            (struct region){frame.low, frame.high, "(stack)", .kind = REGION_STACK});
}

RARE void overrun_check_null(const struct call *call, const struct piece *piece) {
  const struct mpidbg_datatype *datatype = datatype_at(piece->datatype);
  /* With displacements of its own, the pointer is MPI_BOTTOM. */
  if (piece->address || !datatype->size || datatype_private(piece->datatype)->scattered ||
      (piece->role == MPIDBG_ROLE_RECV && call->traits & CALL_TAKES_ANY_LENGTH))
    return;
  struct mpidbg_finding finding = finding_about_call(MPIDBG_FINDING_NULL, call, piece->role);
  finding_report(&finding);
}

void overrun_check(const struct call *call, struct piece *piece,
                   const struct footprint *footprint) {
  const struct region *region = region_of(footprint->low);
  piece->on_stack = region->kind == REGION_STACK;
  piece->on_heap = region->kind == REGION_HEAP;
  piece->plain = region_is_plain(region, footprint->low, footprint->high);
  piece->inflight_slot = inflight_slot(region, footprint->high);
  if (piece->on_stack && UNLIKELY(scope_end(footprint->low, call->trace) < footprint->high) &&
      !datatype_private(piece->datatype)->scattered)
    examine_frame(call, piece, footprint);
  else if (!piece->on_stack && UNLIKELY(footprint->high > region->high))
    examine(call, piece, footprint, *region);
  if (piece->on_stack && !piece->faulty)
    locals_note(call, piece, footprint);
}

RARE void overrun_settle(struct mpidbg_finding finding, const struct piece *piece,
                         int64_t received) {
  struct piece filled = *piece;
  struct footprint footprint;
  if (!piece_footprint(piece, &footprint))
    return;
  bool overflowed = received > piece->limit - footprint.low;
  filled.count = received / MAX(datatype_at(piece->datatype)->size, 1);
  overflowed |= piece_footprint(&filled, &footprint) && footprint.high > piece->limit;
  /* The reader pairs the outcome with its warning by the site. */
  if (finding_find_site(MPIDBG_FINDING_OVERSIZED, &finding, &finding.site)) {
    finding.posted.site = finding.site;
    finding.kind = overflowed ? MPIDBG_FINDING_OVERFLOWED : MPIDBG_FINDING_FITTED;
    finding.bytes = received;
    finding_report(&finding);
  } else if (overflowed && piece_footprint(piece, &footprint)) { /* the warning found no room */
    struct region region = *region_of(footprint.low);
    region.high = piece->limit;
    finding.kind = MPIDBG_FINDING_OVERRUN;
    finding = with_bounds(finding, &footprint, &region);
    finding_report_named(&finding, region.name);
  }
}
