/* Buffers of one call that share bytes, where one of them is being received into. */
#include "base/ranges.h"
#include "check/shared_bytes.h"
#include "comms/comm.h"
#include "mpi/events.h"
#include "record/byte_counts.h"
#include "record/observation.h"

enum { FEW_BUFFERS = 8 };

static bool check_against_earlier(const struct call *call, uint32_t position) {
  struct buffer_argument *buffers = call_buffers();
  struct buffer_argument *argument = &buffers[position];
  struct footprint footprint;
  struct overlap_search search = {argument, &footprint, 0};
  if (!argument_footprint(argument, &footprint))
    return false;
  for (struct buffer_argument *other = buffers; other < argument; other++) {
    if ((argument->role == MPIDBG_ROLE_SEND && other->role == MPIDBG_ROLE_SEND) ||
        !buffers_meet(&search, other))
      continue;
    struct mpidbg_observation seen =
        observation_of_call(MPIDBG_OBSERVED_ALIASED, call, other->role);
    seen.current = operation_of_call(call, argument->role);
    observation_report(&seen);
    argument->faulty = other->faulty = true;
    return true;
  }
  return false;
}

/* Whether the footprint lies within the bounds of earlier ones that it may not overlap. */
static bool is_among(struct range bounds[2], unsigned role, const struct footprint *footprint) {
  struct range own = {footprint->low, footprint->high};
  bool among = ranges_meet(bounds[MPIDBG_ROLE_RECV], own) ||
               (role == MPIDBG_ROLE_RECV && ranges_meet(bounds[MPIDBG_ROLE_SEND], own));
  bounds[role] = (struct range){MIN(bounds[role].low, own.low), MAX(bounds[role].high, own.high)};
  return among;
}

static void check_in_pairs(const struct call *call) {
  struct range bounds[2] = {{INT64_MAX, 0}, {INT64_MAX, 0}};
  for (uint32_t i = 0; i < call->buffer_count; i++) {
    const struct buffer_argument *argument = &call_buffers()[i];
    struct footprint footprint;
    if (argument_footprint(argument, &footprint) && is_among(bounds, argument->role, &footprint) &&
        check_against_earlier(call, i))
      return;
  }
}

static void check_by_counting(const struct call *call) {
  static struct byte_counts counts[2]; /* by role */
  for (uint32_t i = 0; i < call->buffer_count; i++) {
    const struct buffer_argument *argument = &call_buffers()[i];
    struct footprint footprint;
    if (!argument_footprint(argument, &footprint))
      continue;
    bool may_meet = false;
    for (int role = MPIDBG_ROLE_RECV; role >= (argument->role == MPIDBG_ROLE_SEND); role--)
      may_meet |= counts[role].incomplete || byte_counts_find(&counts[role], &footprint);
    if (may_meet && check_against_earlier(call, i))
      break;
    byte_counts_add(&counts[argument->role], &footprint, footprint.high);
  }
  byte_counts_clear(&counts[MPIDBG_ROLE_SEND]);
  byte_counts_clear(&counts[MPIDBG_ROLE_RECV]);
}

/* Mostly each lies beyond those before it. Otherwise this takes the cheaper of two ways. */
static __attribute__((noinline)) void check_many(const struct call *call) {
  struct range bounds[2] = {{INT64_MAX, 0}, {INT64_MAX, 0}};
  int64_t in_pairs = 0;
  int64_t by_counting = 0;
  for (uint32_t i = 0; i < call->buffer_count; i++) {
    struct footprint footprint;
    if (!argument_footprint(&call_buffers()[i], &footprint))
      continue;
    if (is_among(bounds, call_buffers()[i].role, &footprint))
      in_pairs += (int64_t)i * STEPS_FOR_BUFFERS;
    by_counting += 2 * byte_counts_cost(&footprint, INT32_MAX);
  }
  if (by_counting < in_pairs)
    check_by_counting(call);
  else if (in_pairs)
    check_in_pairs(call);
}

static __attribute__((noinline)) void check_within(const struct call *call) {
  if (UNLIKELY(call->buffer_count > FEW_BUFFERS))
    check_many(call);
  else
    check_in_pairs(call);
}

SUBSCRIBER(aliased, on_buffers_given)(const struct call *call) {
  /* Programs compare and swap into one variable, and MPI libraries allow it. */
  if (call->buffer_count > 1 && !call_buffers()[0].faulty && !call_buffers()[1].faulty &&
      !(call->comm && comm_at(call->comm)->kind == MPIDBG_COMM_WINDOW))
    check_within(call);
}
