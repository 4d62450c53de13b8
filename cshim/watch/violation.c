#include "watch/violation.h"

#include "check/out_of_scope.h"
#include "record/observation.h"
#include "record/request.h"
#include "stack/site.h"
#include "stack/site_cache.h"
#include "watch/debugger.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"

struct violation violation_find(struct range range, enum access access, bool exact) {
  struct violation violation = {.access = access, .exact = exact};
  if (!self.call && !self.is_mpi_thread)
    violation.buffer = watched_find_violation(range, access != ACCESS_READ, &violation.byte);
  if (violation.buffer)
    violation.request = request_at(buffer_at(violation.buffer)->request)->number;
  return violation;
}

static uint32_t record(const struct violation *violation, uint32_t site) {
  static const enum mpidbg_observation_kind kinds[] = {[ACCESS_READ] = MPIDBG_OBSERVED_READ,
                                                       [ACCESS_WRITE] = MPIDBG_OBSERVED_WRITTEN,
                                                       [ACCESS_UNKNOWN] = MPIDBG_OBSERVED_ACCESSED};
  struct footprint footprint;
  bool is_send = buffer_at(violation->buffer)->role == MPIDBG_ROLE_SEND;
  struct mpidbg_observation seen = observation_of_buffer(
      kinds[is_send ? ACCESS_WRITE : violation->access], violation->buffer, site);
  if (buffer_footprint(violation->buffer, &footprint))
    seen.details.accessed.offset = violation->byte - footprint.low;
  buffer_mark_faulty(violation->buffer);
  return observation_report(&seen);
}

static bool may_be_by_mpi(const struct stack *stack, uint32_t buffer) {
  /* A reduction's function may hand its work to other threads, whose keys are closed. */
  bool has_function = request_at(buffer_at(buffer)->request)->arguments.op == MPIDBG_OP_USER;
  /* Calls that we do not wrap are local, but nothing forbids MPI to make progress in them. */
  return (has_function && watch_has_others_paused()) ||
         stack_passes_through(stack, mpi.code.low, mpi.code.high);
}

void violation_report(const struct violation *violation, ucontext_t *context) {
  watch_pause();
  uintptr_t pc = context_pc(context);
  struct stack stack;
  stack_take(&stack, pc);
  uint32_t site = site_with_python(site_of_stack(&stack, violation->exact));
  const struct trace *trace = site_cache_trace(pc, context_sp(context));
  uint32_t seen = 0;
  state_lock();
  /* Another thread may have made the same mistake in the meantime. */
  if (buffer_private(violation->buffer)->watch_slot &&
      request_at(buffer_at(violation->buffer)->request)->number == violation->request) {
    if (may_be_by_mpi(&stack, violation->buffer))
      watched_note_lapse(MPIDBG_LAPSE_MEMORY, (struct range){violation->byte, violation->byte + 1},
                         false);
    else if (!check_scope(violation->buffer, trace, site))
      seen = record(violation, site);
    watched_remove(violation->buffer);
  }
  state_unlock();
  if (seen)
    debugger_stop_at(seen);
  watch_resume_to(context);
}
