#include "check/overlap.h"

#include "base/ranges.h"
#include "check/checks.h"
#include "record/byte_counts.h"
#include "record/observation.h"
#include "record/request.h"
#include "types/datatype.h"

enum { REMEMBERED = 1024, FEW_STEPS = 4096, FEW_BUFFERS = 8, STEPS_FOR_PAIR = 16 };

/* Halos meet again on every step, and comparing two faces of a cube takes a while. */
static struct pair {
  struct identity {
    uint64_t address, count, serial;
  } buffers[2];
} known_apart[REMEMBERED];

struct search {
  const struct buffer_argument *argument;
  const struct footprint *footprint;
  int64_t byte;
};

static struct identity identity_of(const struct buffer_argument *argument) {
  return (struct identity){argument->address, argument->count,
                           datatype_private(argument->datatype)->serial};
}

static struct pair *place_of(const struct pair *pair) {
  uint64_t hash = 0;
  for (size_t i = 0; i < COUNT_OF(pair->buffers); i++)
    hash = hash_mix(hash, pair->buffers[i].address ^ pair->buffers[i].serial << 48);
  return &known_apart[hash % REMEMBERED];
}

/* Comparing run with run is quadratic where the runs of both lie within each other. */
static int64_t shared_byte(const struct footprint *a, const struct footprint *b) {
  static struct byte_counts counts;
  int64_t byte = footprint_overlap(a, b, FEW_STEPS);
  if (byte < 0)
    byte = footprint_overlap(a, b, byte_counts_cost(a, INT32_MAX) + byte_counts_cost(b, INT32_MAX));
  if (byte >= 0)
    return byte;
  byte_counts_add(&counts, a, b->high);
  byte = counts.incomplete ? footprint_overlap(a, b, INT64_MAX / 2) : byte_counts_find(&counts, b);
  byte_counts_clear(&counts);
  return byte;
}

static __attribute__((noinline)) bool buffers_meet(struct search *search,
                                                   const struct buffer_argument *other) {
  struct footprint footprint;
  if (!argument_footprint(other, &footprint) || footprint.high <= search->footprint->low ||
      search->footprint->high <= footprint.low)
    return false;
  struct pair pair = {{identity_of(search->argument), identity_of(other)}};
  struct pair *known = place_of(&pair);
  footprint_steps += STEPS_FOR_PAIR;
  if (memcmp(known, &pair, sizeof pair) == 0)
    return false;
  search->byte = shared_byte(search->footprint, &footprint);
  if (!search->byte)
    *known = pair;
  return search->byte != 0;
}

static bool meets_claim(uint32_t index, void *context) {
  return !buffer_is_abandoned(index) && buffers_meet(context, &buffer_private(index)->argument);
}

void overlap_check(const struct call *call, const struct mpidbg_operation *current,
                   struct buffer_argument *argument, const struct footprint *footprint) {
  struct search search = {argument, footprint, 0};
  for (int role = MPIDBG_ROLE_RECV; role >= (argument->role == MPIDBG_ROLE_SEND); role--) {
    if (!range_index_surround(&claims[role], footprint->low, footprint->high))
      continue;
    uint32_t other;
    /* If that buffer's frame is gone, the program did nothing wrong here, but earlier. */
    while ((other = claims_find(role, footprint, call->record->site, meets_claim, &search)) &&
           check_scope(other, call->trace, call->record->site)) {
    }
    if (!other)
      continue;
    struct mpidbg_observation seen =
        observation_of_buffer(MPIDBG_OBSERVED_OVERLAP, other, call->record->site);
    seen.current = current ? *current : operation_of_call(call, argument->role);
    seen.details.overlap.offset = search.byte - buffer_private(other)->span.low;
    observation_report(&seen);
    /* The receive will change what the send reads, which needs no second finding. */
    argument->faulty = true;
    for (; !buffer_private(other)->argument.faulty; other = buffer_private(other)->span.next_twin)
      buffer_mark_faulty(other);
    return;
  }
}

static bool check_against_earlier(const struct call *call, uint32_t position) {
  struct buffer_argument *buffers = call_buffers();
  struct buffer_argument *argument = &buffers[position];
  struct footprint footprint;
  struct search search = {argument, &footprint, 0};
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
      in_pairs += (int64_t)i * STEPS_FOR_PAIR;
    by_counting += 2 * byte_counts_cost(&footprint, INT32_MAX);
  }
  if (by_counting < in_pairs)
    check_by_counting(call);
  else if (in_pairs)
    check_in_pairs(call);
}

__attribute__((noinline)) void overlap_check_within(const struct call *call) {
  if (UNLIKELY(call->buffer_count > FEW_BUFFERS))
    check_many(call);
  else
    check_in_pairs(call);
}
