#include "record/buffer_events.h"

#include "heap/inflight_filter.h"
#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/clearance.h"

/* It takes in all its subscribers, but stays out of the wrappers, which mostly follow plans. */
#define CHECKING_LOOP __attribute__((noinline, flatten))

struct region argument_locate(struct buffer_argument *argument, const struct footprint *footprint) {
  const struct region *region = region_of(footprint->low);
  argument->bounds = (struct range){footprint->low, footprint->high};
  argument->on_stack = region->kind == REGION_STACK;
  argument->on_heap = region->kind == REGION_HEAP;
  argument->plain = region_is_plain(region, footprint->low, footprint->high);
  argument->inflight_slot = inflight_slot(region, footprint->high);
  argument->is_dense = footprint_is_dense(footprint);
  return *region;
}

static CHECKING_LOOP void give_buffers(const struct call *call) {
  for (uint32_t i = 0; i < call->buffer_count; i++) {
    struct buffer_argument *argument = &call_buffers()[i];
    struct footprint footprint;
    if (UNLIKELY(!argument_footprint(argument, &footprint))) {
      on_buffer_without_bytes(call, argument);
      continue;
    }
    struct region region = argument_locate(argument, &footprint);
    on_buffer_given(call, argument, &footprint, &region);
  }
  on_buffers_given(call);
}

SUBSCRIBER(buffer_events, on_call)(const struct call *call) {
  if (call->buffer_count && level >= MPIDBG_LEVEL_CHECK)
    give_buffers(call);
}

static void buffer_start(struct buffer_private *buffer) {
  if (LIKELY(buffer->argument.bounds.high)) {
    on_buffer_started(buffer);
    buffer_claim(buffer);
  }
}

static CHECKING_LOOP void restart(const struct call *call, struct buffer_private *buffer) {
  struct footprint footprint;
  if (!buffer_footprint(buffer->index, &footprint))
    return;
  struct region region = *region_of(footprint.low);
  buffer->argument.plain = region_is_plain(&region, footprint.low, footprint.high);
  if (!buffer->claimed)
    buffer->argument.inflight_slot = inflight_slot(&region, footprint.high);
  self.vetoes_plan = false;
  on_buffer_restarted(call, buffer->index, &footprint, &region);
  struct clearance *clearance = &buffer->clearance;
  bool is_current = clearance->memory.word && clearance_is_current(clearance);
  if (buffer->claimed || (is_current && buffer->argument.plain))
    return;
  clearance_deinit(clearance);
  if (!self.vetoes_plan && clearance_init(clearance, &buffer->argument))
    clearance_find_area(clearance, &buffer->argument, true);
}

/* Any thread may start a request, and another's stack is no memory that we know. */
static bool is_cleared(const struct clearance *clearance) {
  return clearance->memory.word && clearance_holds(clearance) &&
         (!clearance->on_stack ||
          (self.stack_low <= clearance->bounds.low && clearance->bounds.low < self.stack_high));
}

void buffers_restart(struct buffer_private *first, const struct call *call) {
  for (struct buffer_private *buffer = first; buffer; buffer = buffer->next) {
    if (UNLIKELY(!is_cleared(&buffer->clearance)))
      restart(call, buffer);
    buffer_start(buffer);
  }
}

/* Most requests have one buffer, and a loop would only cost them registers. */

static CHECKING_LOOP void start_all(struct buffer_private *first) {
  for (struct buffer_private *buffer = first; buffer; buffer = buffer->next)
    buffer_start(buffer);
}

void buffers_start(struct buffer_private *first) {
  if (LIKELY(first) && LIKELY(!first->next))
    buffer_start(first);
  else if (first)
    start_all(first);
}

static void buffer_complete(struct buffer_private *buffer, const struct call *call,
                            int64_t received) {
  on_buffer_completed(call, buffer, received);
  buffer_unclaim(buffer);
}

static CHECKING_LOOP void complete_all(struct buffer_private *first, const struct call *call,
                                       int64_t received) {
  for (struct buffer_private *buffer = first; buffer; buffer = buffer->next)
    buffer_complete(buffer, call, received);
}

void buffers_complete(struct buffer_private *first, const struct call *call, int64_t received) {
  if (LIKELY(first) && LIKELY(!first->next))
    buffer_complete(first, call, received);
  else if (first)
    complete_all(first, call, received);
}
