#include "record/buffer_events.h"

#include "heap/inflight_filter.h"
#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/request.h"

/* Each loop takes in all its subscribers, but stays out of the wrappers, which level `record` runs.
 */
#define CHECKING_LOOP __attribute__((noinline, flatten))

struct region argument_locate(struct buffer_argument *argument, const struct footprint *footprint) {
  const struct region *region = region_of(footprint->low);
  argument->on_stack = region->kind == REGION_STACK;
  argument->on_heap = region->kind == REGION_HEAP;
  argument->plain = region_is_plain(region, footprint->low, footprint->high);
  argument->inflight_slot = inflight_slot(region, footprint->high);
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
  if (level >= MPIDBG_LEVEL_CHECK && call->buffer_count)
    give_buffers(call);
}

static void restart(const struct call *call, uint32_t index, const struct footprint *footprint) {
  struct buffer_private *buffer = buffer_private(index);
  struct region region = *region_of(footprint->low);
  buffer->argument.plain = region_is_plain(&region, footprint->low, footprint->high);
  if (!buffer->claimed)
    buffer->argument.inflight_slot = inflight_slot(&region, footprint->high);
  on_buffer_restarted(call, index, footprint, &region);
}

CHECKING_LOOP void buffers_start(uint32_t request, const struct call *call) {
  bool persistent = request_at(request)->flags & MPIDBG_REQUEST_PERSISTENT;
  for (uint32_t index = request_at(request)->buffers; index; index = buffer_at(index)->next) {
    struct footprint footprint;
    if (!buffer_footprint(index, &footprint))
      continue;
    if (persistent)
      restart(call, index, &footprint);
    on_buffer_started(index, &footprint);
    buffer_claim(index, &footprint);
  }
}

CHECKING_LOOP void buffers_complete(uint32_t request, const struct call *call, int64_t received) {
  for (uint32_t index = request_at(request)->buffers; index; index = buffer_at(index)->next)
    on_buffer_completed(call, index, received);
}
