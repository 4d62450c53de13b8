/* A receive whose datatype names a byte twice, within one element or in two of them. */
#include "mpi/events.h"
#include "record/buffer.h"
#include "record/observation.h"

enum { MOST_STEPS = 1 << 16 };

/* Any address does that leaves room on both sides. */
static const uintptr_t SOMEWHERE = ADDRESS_LIMIT / 2;

static bool runs_meet(const struct mpidbg_run *runs, uint32_t count, int64_t size) {
  int64_t covered = 0, budget = footprint_steps + MOST_STEPS;
  for (uint32_t i = 0; i < count; i++)
    covered += runs[i].length * runs[i].count;
  if (covered < size) /* the layout has joined them */
    return true;
  for (uint32_t i = 1; i < count && footprint_steps < budget; i++) {
    struct mpidbg_run run = runs[i];
    struct footprint earlier, own;
    run.reach = run_end(&run);
    if (run.offset < runs[i - 1].reach && footprint_init(&earlier, SOMEWHERE, 1, 0, runs, i) &&
        footprint_init(&own, SOMEWHERE, 1, 0, &run, 1) &&
        footprint_overlap(&earlier, &own, MOST_STEPS) > 0)
      return true;
  }
  return false;
}

/* If any two do, then so does the first with another. */
static bool elements_meet(const struct mpidbg_datatype *datatype, int64_t count) {
  const struct mpidbg_run *runs = words_at(datatype->runs);
  int64_t extent = datatype->extent;
  struct footprint first, rest;
  return footprint_init(&first, SOMEWHERE, 1, extent, runs, datatype->run_count) &&
         footprint_init(&rest, SOMEWHERE + extent, count - 1, extent, runs, datatype->run_count) &&
         footprint_overlap(&first, &rest, MOST_STEPS) > 0;
}

static __attribute__((noinline)) void examine(const struct call *call,
                                              struct buffer_argument *argument) {
  const struct mpidbg_datatype *datatype = datatype_at(argument->datatype);
  int64_t *apart = &datatype_private(argument->datatype)->elements_apart;
  const struct mpidbg_run *runs = words_at(datatype->runs);
  bool is_within = !*apart && runs_meet(runs, datatype->run_count, datatype->size);
  if (is_within || (argument->count > 1 && elements_meet(datatype, argument->count))) {
    struct mpidbg_observation seen =
        observation_of_call(MPIDBG_OBSERVED_SELF_OVERLAP, call, MPIDBG_ROLE_RECV);
    seen.details.self_overlap.is_within_element = is_within;
    observation_report(&seen);
    return;
  }
  bool is_spaced = runs[datatype->run_count - 1].reach - runs[0].offset <= datatype->extent;
  *apart = is_spaced ? INT64_MAX : argument->count;
}

SUBSCRIBER(self_overlap, on_buffer_given)
(const struct call *call, struct buffer_argument *argument, const struct footprint *footprint,
 const struct region *region) {
  (void)footprint, (void)region;
  if (argument->role == MPIDBG_ROLE_RECV &&
      UNLIKELY(argument->count > datatype_private(argument->datatype)->elements_apart) &&
      datatype_at(argument->datatype)->run_count)
    examine(call, argument);
}
