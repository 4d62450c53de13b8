#include "numbers/messages.h"

#include "mpi/status.h"
#include "numbers/arming.h"
#include "numbers/scan.h"
#include "record/buffer_data.h"

static void add_earlier_call(struct mpidbg_observation *seen) {
  const struct mpidbg_thread *thread = self.record;
  for (uint64_t number = thread ? thread->calls : 0; number && thread->calls - number < 2;
       number--) {
    const struct mpidbg_call *call = &thread->history[number % MPIDBG_HISTORY];
    if (call->state != MPIDBG_CALL_RUNNING) {
      seen->current = (struct mpidbg_operation){.call = call->call, .site = call->site};
      return;
    }
  }
}

static enum mpidbg_role direction(const struct scan *scan) {
  return scan->is_received ? MPIDBG_ROLE_RECV : MPIDBG_ROLE_SEND;
}

static void describe_call(const struct scan *scan, struct mpidbg_observation *seen) {
  seen->posted = operation_of_call(scan->subject, direction(scan));
  add_earlier_call(seen);
}

static void describe_request(const struct scan *scan, struct mpidbg_observation *seen) {
  const struct buffer_private *buffer = scan->subject;
  seen->posted = operation_of_request(buffer_at(buffer->index)->request, direction(scan));
  add_earlier_call(seen);
}

static bool is_reduction(const struct mpidbg_arguments *arguments) {
  return arguments->op != MPIDBG_OP_NONE && arguments->op < MPIDBG_OP_REPLACE;
}

static void scan_buffer(struct scan scan, const struct buffer_argument *argument,
                        const struct mpidbg_arguments *arguments, int64_t received) {
  const struct datatype_private *datatype = datatype_private(argument->datatype);
  struct footprint footprint;
  if (scan.is_received ? argument->role != MPIDBG_ROLE_RECV
                       : !argument_goes_out(argument, arguments))
    return;
  if (!argument_data(argument, received, &footprint))
    return;
  scan.real_width = datatype->real_width;
  scan.element_bytes = MAX(datatype->element_bytes, 1);
  scan.is_plain = argument_is_plain(argument, &footprint);
  scan.is_in_reduction = scan.is_received && arguments->op;
  scan.op = !scan.is_received && is_reduction(arguments) ? arguments->op : MPIDBG_OP_NONE;
  scan_footprint(&scan, &footprint);
}

static void scan_call(const struct call *call, bool is_received, int64_t received) {
  unsigned count = 0;
  const struct buffer_argument *buffers = buffers_of_call(call, &count);
  struct scan scan = {.is_received = is_received, .describe = describe_call, .subject = call};
  for (unsigned i = 0; i < count; i++)
    scan_buffer(scan, &buffers[i], &call->record->arguments, received);
}

static void scan_request(const struct buffer_private *buffer, bool is_received, int64_t received) {
  struct scan scan = {.is_received = is_received, .describe = describe_request, .subject = buffer};
  scan_buffer(scan, &buffer->argument, &request_at(buffer_at(buffer->index)->request)->arguments,
              received);
}

void messages_scan_call(const struct call *call) {
  arming_renew();
  if (!(call->traits & (CALL_POSTS | CALL_POLLS)))
    scan_call(call, false, -1);
}

void messages_scan_started(const struct buffer_private *buffer) { scan_request(buffer, false, -1); }

void messages_scan_completed(const struct buffer_private *buffer, int64_t received) {
  if (buffer->claimed)
    scan_request(buffer, true, received);
}

void messages_scan_returned(const struct call *call, const MPI_Status *status) {
  int64_t received = status ? status_bytes(status) : -1;
  state_lock();
  scan_call(call, true, received);
  state_unlock();
}
