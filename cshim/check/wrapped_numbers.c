/* Counts and displacements that were too large for their int. MPI refuses a small negative count
 * clearly enough, and a negative displacement is legal, so each rule needs a sign of overflow. */
#include "base/memory.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "mpi/invocation.h"
#include "record/buffer.h"
#include "record/observation.h"
#include "record/peer_blocks.h"

enum { SLIGHTLY_NEGATIVE = -(1 << 16) };

static const int64_t WRAP = INT64_C(1) << 32;

static RARE void report(const struct call *call, enum mpidbg_role role,
                        struct mpidbg_wrapped_number number) {
  struct mpidbg_observation seen = observation_of_call(MPIDBG_OBSERVED_WRAPPED_NUMBER, call, role);
  seen.details.wrapped_number = number;
  observation_report(&seen);
}

static __attribute__((noinline)) void check_type_counts(struct invocation *invocation) {
  for (unsigned i = 0; i < parameters_of(invocation)->type_counts; i++) {
    int64_t count = invocation_number(invocation, i);
    if (count >= SLIGHTLY_NEGATIVE)
      continue;
    uint32_t site = invocation_site(invocation);
    observation_report(&(struct mpidbg_observation){
        .kind = MPIDBG_OBSERVED_WRAPPED_NUMBER,
        .site = site,
        .posted = {.call = invocation->id, .site = site},
        .details.wrapped_number = {MPIDBG_QUANTITY_COUNT, -1, count, 0}});
    return;
  }
}

SUBSCRIBER(wrapped_numbers, on_arguments)(struct invocation *invocation) {
  if (parameters_of(invocation)->type_counts && !invocation->is_nested)
    check_type_counts(invocation);
  const struct mpidbg_call *record = invocation->call->record;
  for (int role = MPIDBG_ROLE_SEND; record && role <= MPIDBG_ROLE_RECV; role++) {
    const struct mpidbg_operand *data = role ? &record->arguments.recv : &record->arguments.send;
    if (data->has & MPIDBG_HAS_DATA && UNLIKELY(data->count < SLIGHTLY_NEGATIVE)) {
      report(invocation->call, role,
             (struct mpidbg_wrapped_number){MPIDBG_QUANTITY_COUNT, -1, data->count, 0});
      return;
    }
  }
}

/* A count that has gone all the way round is positive again, and is short by a multiple of 2^32. */
SUBSCRIBER(wrapped_numbers, on_buffer_given)
(const struct call *call, struct buffer_argument *argument, const struct footprint *footprint,
 const struct region *region) {
  int64_t bytes = region->high - region->low;
  if (LIKELY(bytes <= WRAP) || region->kind != REGION_HEAP || footprint->low != region->low ||
      call->buffer_count > 2 || call_parameters[call->record->call].wide)
    return;
  int64_t extent = datatype_at(argument->datatype)->extent;
  int64_t meant = extent > 0 && bytes % extent == 0 ? bytes / extent : 0;
  if (meant > WRAP && meant % WRAP == argument->count && argument->count > -SLIGHTLY_NEGATIVE)
    report(call, argument->role,
           (struct mpidbg_wrapped_number){MPIDBG_QUANTITY_COUNT, -1, argument->count, meant});
}

/* It leads out of the buffer's memory, and its unsigned value does not. */
static bool fits_unsigned(uintptr_t base, int64_t displacement, int64_t unit) {
  int64_t as_given = (int64_t)(base + (uint64_t)displacement * unit);
  int64_t as_meant = (int64_t)((uint64_t)as_given + (uint64_t)WRAP * unit);
  struct region region = *region_of((int64_t)base);
  if (region.kind == REGION_HEAP || region.name)
    return as_given < region.low && as_meant >= region.low && as_meant < region.high;
  return region.kind == REGION_UNKNOWN && memory_is_mapped(base) && !memory_is_mapped(as_given) &&
         memory_is_mapped(as_meant);
}

static int64_t unit_of(const struct blocks *blocks) {
  uint32_t index = blocks->datatypes ? 0 : datatype_find(blocks->datatype);
  return index ? datatype_at(index)->extent : blocks->datatypes != NULL;
}

SUBSCRIBER(wrapped_numbers, on_blocks_given)
(const struct call *call, enum mpidbg_role role, const struct blocks *blocks, int peers,
 uint64_t absent) {
  bool is_narrow = blocks->displacements.item_bytes == sizeof(int);
  uint64_t sum = 0; /* of the counts so far, for as long as the displacements follow it */
  bool is_packed = is_narrow && !blocks->datatypes;
  for (int peer = 0; level >= MPIDBG_LEVEL_CHECK && peer < peers; peer++) {
    int64_t count = number_at(blocks->counts, peer);
    if (!count || (peer < 64 && absent >> peer & 1))
      continue;
    int64_t displacement = number_at(blocks->displacements, peer);
    struct mpidbg_wrapped_number number = {MPIDBG_QUANTITY_DISPLACEMENT, peer, displacement, 0};
    is_packed &= displacement == (int32_t)sum;
    if (count < SLIGHTLY_NEGATIVE)
      number = (struct mpidbg_wrapped_number){MPIDBG_QUANTITY_COUNT, peer, count, 0};
    else if (is_packed && sum > INT32_MAX)
      number.meant = (int64_t)sum;
    else if (UNLIKELY(displacement < 0) && is_narrow && unit_of(blocks) > 0 &&
             fits_unsigned((uintptr_t)blocks->address, displacement, unit_of(blocks)))
      number.meant = displacement + WRAP;
    if (UNLIKELY(number.meant || number.quantity == MPIDBG_QUANTITY_COUNT)) {
      report(call, role, number);
      return;
    }
    is_packed &= count > 0;
    sum += count;
  }
}
