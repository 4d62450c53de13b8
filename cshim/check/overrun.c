/* Buffers that reach outside their heap block, static variable or stack frame. */
#include "base/memory.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "mpi/status.h"
#include "record/buffer_events.h"
#include "record/observation.h"
#include "record/peer_blocks.h"
#include "record/plan.h"
#include "stack/site.h"
#include "types/datatype.h"

#include <stdlib.h>

/* Displacements may lead from one variable to another, so leaving the first proves nothing. */
static bool is_meant_for_one_object(const struct buffer_argument *argument,
                                    const struct footprint *footprint,
                                    const struct region *region) {
  struct buffer_argument first = *argument;
  struct footprint element;
  first.count = 1;
  if (argument_footprint(&first, &element) && region->low <= element.low &&
      element.high <= region->high)
    return llabs(datatype_at(argument->datatype)->extent) <= region->high - region->low;
  return region->kind == REGION_HEAP && heap_is_glibcs() &&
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

static struct mpidbg_observation with_bounds(struct mpidbg_observation seen,
                                             const struct footprint *footprint,
                                             const struct region *region) {
  seen.details.out_of_bounds = (struct mpidbg_out_of_bounds){
      footprint->low - region->low, footprint->high - region->low, region->high - region->low};
  return seen;
}

static __attribute__((noinline)) void examine(const struct call *call,
                                              struct buffer_argument *argument,
                                              const struct footprint *footprint,
                                              struct region region) {
  plan_veto();
  bool scattered = datatype_private(argument->datatype)->scattered;
  if (region.kind == REGION_UNKNOWN && !scattered)
    region = *region_of(footprint->high - 1); /* it may start before its block */
  if (!is_certain(footprint, &region) ||
      (scattered && !is_meant_for_one_object(argument, footprint, &region)) ||
      (region.kind == REGION_HEAP && is_bypassed(call->record->site)))
    return;
  bool may_fit = argument->role == MPIDBG_ROLE_RECV && call->traits & CALL_TAKES_ANY_LENGTH &&
                 footprint->low >= region.low;
  struct mpidbg_observation seen = with_bounds(
      observation_of_call(may_fit ? MPIDBG_OBSERVED_OVERSIZED : MPIDBG_OBSERVED_OUT_OF_BOUNDS, call,
                          argument->role),
      footprint, &region);
  observation_report_symbol(&seen, region.name);
  /* The kernel or a network card would fail on a fence, even if the message turns out to fit. */
  if (region.kind == REGION_HEAP && footprint->high > region.high)
    fences_abandon_in(range_outer_pages((struct range){region.high, footprint->high}));
  argument->oversized = may_fit;
  argument->limit = MIN(region.high, footprint->high);
  argument->faulty = true;
}

/* Nothing tells one variable of a frame from the next, but none reaches past the frame's end. */
static __attribute__((noinline)) void examine_frame(const struct call *call,
                                                    struct buffer_argument *argument,
                                                    const struct footprint *footprint) {
  plan_veto(); /* the frame may vary in size */
  struct frame_bounds frame = scope_exact_frame(footprint->low, call->pc);
  if (frame.high && frame.high < footprint->high)
    examine(call, argument, footprint,
            (struct region){frame.low, frame.high, "(stack)", .kind = REGION_STACK});
}

static bool is_memory(int64_t address) {
  return address > 0 && address < ADDRESS_LIMIT &&
         (region_of(address)->kind != REGION_UNKNOWN || memory_is_mapped(address));
}

/* Displacements may lead to any other object, but not to where there is none. A device's memory
 * need not be mapped, so they must count from memory that we know, or be addresses cut to an int.
 */
static __attribute__((noinline)) void examine_displacements(const struct call *call,
                                                            struct buffer_argument *argument) {
  const struct mpidbg_datatype *datatype = datatype_at(argument->datatype);
  const struct mpidbg_run *runs = words_at(datatype->runs);
  if (!datatype->run_count ||
      (argument->address && region_of((int64_t)argument->address)->kind == REGION_UNKNOWN))
    return;
  bool may_end_early = argument->role == MPIDBG_ROLE_RECV && call->traits & CALL_TAKES_ANY_LENGTH;
  uint64_t span = may_end_early ? 0 : (uint64_t)(argument->count - 1) * datatype->extent;
  int64_t ends[] = {runs[0].offset, (int64_t)(span + runs[datatype->run_count - 1].reach - 1)};
  for (size_t i = 0; i < COUNT_OF(ends) && !argument->faulty; i++) {
    bool is_telling = argument->address || (ends[i] >= INT32_MIN && ends[i] <= UINT32_MAX);
    if (!is_telling || is_memory((int64_t)(argument->address + ends[i])))
      continue;
    struct mpidbg_observation seen =
        observation_of_call(MPIDBG_OBSERVED_WILD_DATATYPE, call, argument->role);
    seen.details.wild_datatype.offset = ends[i];
    observation_report(&seen);
    argument->faulty = true;
  }
}

static void check_bounds(const struct call *call, struct buffer_argument *argument,
                         const struct footprint *footprint, const struct region *region) {
  if (argument->on_stack && UNLIKELY(scope_end(footprint->low, call->trace) < footprint->high) &&
      !datatype_private(argument->datatype)->scattered)
    examine_frame(call, argument, footprint);
  else if (!argument->on_stack && UNLIKELY(footprint->high > region->high))
    examine(call, argument, footprint, *region);
}

SUBSCRIBER(overrun, on_buffer_given)
(const struct call *call, struct buffer_argument *argument, const struct footprint *footprint,
 const struct region *region) {
  check_bounds(call, argument, footprint, region);
  if (UNLIKELY(footprint->high > region->high) && !argument->faulty &&
      datatype_private(argument->datatype)->scattered)
    examine_displacements(call, argument);
}

SUBSCRIBER(overrun, on_memory_exposed)
(const struct call *call, struct buffer_argument *argument, const struct footprint *footprint,
 const struct region *region) {
  check_bounds(call, argument, footprint, region);
}

SUBSCRIBER(overrun, on_buffer_without_bytes)
(const struct call *call, const struct buffer_argument *argument) {
  struct buffer_argument copy = *argument;
  if (datatype_private(argument->datatype)->scattered)
    examine_displacements(call, &copy);
}

/* Displacements in bytes lead far outside the buffer, where no block would be held against it.
 * But displacements may also lead to other objects, so this is only for that very pattern. */
SUBSCRIBER(overrun, on_varying_blocks)
(const struct call *call, enum mpidbg_role role, const struct blocks *blocks, uint32_t datatype,
 int peers) {
  int64_t extent = datatype_at(datatype)->extent;
  uint64_t before = 0;
  struct buffer_argument outline = {(uintptr_t)blocks->address, .datatype = datatype, .role = role};
  for (int peer = 0; peer < peers; peer++) {
    int64_t count = number_at(blocks->counts, peer);
    if ((uint64_t)number_at(blocks->displacements, peer) != before * extent)
      return;
    outline.count = count > 0 ? (int64_t)(before * extent + count) : outline.count;
    before += count;
  }
  struct footprint footprint;
  if (extent > 1 && outline.count > 0 && argument_footprint(&outline, &footprint)) {
    struct region region = argument_locate(&outline, &footprint);
    check_bounds(call, &outline, &footprint, &region);
  }
}

/* Settles an oversized receive, now that the length of its message is known. */
static RARE void settle(struct mpidbg_observation seen, const struct buffer_argument *argument,
                        int64_t received) {
  struct buffer_argument filled = *argument;
  struct footprint footprint;
  if (!argument_footprint(argument, &footprint))
    return;
  bool overflowed = received > argument->limit - footprint.low;
  filled.count = received / MAX(datatype_at(argument->datatype)->size, 1);
  overflowed |= argument_footprint(&filled, &footprint) && footprint.high > argument->limit;
  /* The reader pairs the outcome with its warning by the site. */
  if (observation_find_site(MPIDBG_OBSERVED_OVERSIZED, &seen, &seen.site)) {
    seen.posted.site = seen.site;
    seen.kind = overflowed ? MPIDBG_OBSERVED_OVERFLOWED : MPIDBG_OBSERVED_FITTED;
    seen.details.fitted.message_bytes = received;
    observation_report(&seen);
  } else if (overflowed &&
             argument_footprint(argument, &footprint)) { /* the warning found no room */
    struct region region = *region_of(footprint.low);
    region.high = argument->limit;
    seen.kind = MPIDBG_OBSERVED_OUT_OF_BOUNDS;
    seen = with_bounds(seen, &footprint, &region);
    observation_report_symbol(&seen, region.name);
  }
}

static RARE void settle_request(uint32_t buffer, int64_t received) {
  uint32_t made_at = request_at(buffer_at(buffer)->request)->site;
  struct mpidbg_observation seen =
      observation_of_buffer(MPIDBG_OBSERVED_OVERSIZED, buffer, made_at);
  seen.posted.site = made_at;
  settle(seen, &buffer_private(buffer)->argument, received);
}

SUBSCRIBER(overrun, on_buffer_completed)
(const struct call *call, struct buffer_private *buffer, int64_t received) {
  (void)call;
  if (UNLIKELY(buffer->argument.oversized) && received >= 0)
    settle_request(buffer->index, received);
}

SUBSCRIBER(overrun, on_received)(const struct call *call, const MPI_Status *status) {
  const struct buffer_argument *argument =
      call->buffer_count ? &call_buffers()[call->buffer_count - 1] : NULL;
  if (argument && UNLIKELY(argument->oversized) && !(call->traits & CALL_POSTS)) {
    state_lock();
    settle(observation_of_call(MPIDBG_OBSERVED_OVERSIZED, call, argument->role), argument,
           status_bytes(status));
    state_unlock();
  }
}
