#include "record/joined_operations.h"

#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/plan.h"
#include "record/rma_lists.h"

static bool is_simple(const struct buffer_argument *argument) {
  return argument->plain && argument->is_dense && !argument->faulty && !argument->limit;
}

/* From here on it is no longer what its plan says. */
static __attribute__((noinline)) bool begin_joining(struct request_private *request) {
  struct buffer_private *buffer = request->buffers;
  const struct request_private *older = request->next_rma;
  /* A few are still listed, and blamed, one by one. Watched and scanned buffers stay as posted. */
  if (!older || older->record->site != request->record->site || !is_simple(&buffer->argument) ||
      !datatype_private(buffer->argument.datatype)->dense || header->control.generation ||
      header->trapping.seeks)
    return false;
  buffer_unclaim(buffer);
  area_drop(buffer->clearance.area);
  buffer->clearance = (struct clearance){0};
  buffer_claim(buffer);
  buffer->piece_bytes = buffer->argument.bounds.high - buffer->argument.bounds.low;
  request->plan_serial = UINT64_MAX;
  return true;
}

static void grow(struct request_private *request, const struct buffer_argument *piece) {
  struct mpidbg_request *record = request->record;
  struct buffer_private *buffer = request->buffers;
  struct mpidbg_operand *data =
      piece->role == MPIDBG_ROLE_SEND ? &record->arguments.send : &record->arguments.recv;
  record_begin(&record->sequence);
  data->count = buffer_at(buffer->index)->count = buffer->argument.count += piece->count;
  data->bytes += buffer->piece_bytes;
  record_end(&record->sequence);
  buffer_claim_up_to(buffer, piece->bounds.high);
  on_buffer_grown(buffer);
}

bool operation_join(const struct call *call) {
  const struct mpidbg_arguments *arguments = &call->record->arguments;
  const struct plan *plan = call->plan;
  if ((plan ? plan->buffer_count : call->buffer_count) != 1 || !call->comm)
    return false;
  const struct buffer_argument *piece = plan ? plan->buffers : call_buffers();
  int target = piece->role == MPIDBG_ROLE_SEND ? arguments->send.peer : arguments->recv.peer;
  /* A target's list has its oldest first, and then the others from the latest on. */
  const struct request_private *oldest = rma_list_first(call->comm, target);
  struct request_private *latest = oldest ? oldest->next_rma : NULL;
  if (!latest || latest->target != target || latest->record->site != call->record->site ||
      latest->handle || !latest->buffers || latest->buffers->next || !latest->buffers->claimed)
    return false;
  struct buffer_private *buffer = latest->buffers;
  const struct buffer_argument *whole = &buffer->argument;
  bool follows = piece->bounds.low == whole->bounds.high;
  bool repeats = piece->role == MPIDBG_ROLE_SEND && whole->bounds.low <= piece->bounds.low &&
                 piece->bounds.high <= whole->bounds.high;
  if (!(follows || repeats) || !is_simple(piece) || piece->role != whole->role ||
      piece->datatype != whole->datatype || piece->inflight_slot != whole->inflight_slot ||
      buffer->watch_slot || whole->faulty || (!buffer->piece_bytes && !begin_joining(latest)) ||
      piece->bounds.high - piece->bounds.low != buffer->piece_bytes)
    return false;
  if (follows)
    grow(latest, piece);
  call->record->request = latest->record->number;
  return true;
}
