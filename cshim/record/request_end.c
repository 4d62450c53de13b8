#include "record/request_end.h"

#include "comms/comm.h"
#include "mpi/events.h"
#include "mpi/status.h"
#include "record/active_buffers.h"
#include "record/buffer_events.h"
#include "record/doubts.h"
#include "record/plan.h"
#include "record/rma_lists.h"

/* What an active request holds besides its record and its buffers. */
static void let_go(struct request_private *request) {
  if (UNLIKELY(request->in_window))
    rma_list_remove(request);
  on_request_ended(request);
}

static void become_inactive(struct request_private *request) {
  struct mpidbg_request *record = request->record;
  record->state =
      record->flags & MPIDBG_REQUEST_PERSISTENT ? MPIDBG_REQUEST_INACTIVE : MPIDBG_REQUEST_DONE;
  let_go(request);
}

void request_deactivate(struct request_private *request) {
  if (request->record->state != MPIDBG_REQUEST_ACTIVE)
    return;
  if (level >= MPIDBG_LEVEL_CHECK)
    buffers_unclaim(request->buffers);
  become_inactive(request);
}

struct receipt request_receipt(const struct request_private *request, int source, int tag,
                               int64_t bytes) {
  const struct mpidbg_request *record = request->record;
  return (struct receipt){
      record->site, record->call, request->thread, MAX(record->started, record->number), source,
      tag,          bytes};
}

RARE void request_lose_end(const struct request_private *request, enum mpidbg_cause cause) {
  const struct mpidbg_request *record = request->record;
  uint32_t traits = request->traits;
  if (traits & CALL_RECEIVES)
    doubt_message(&record->arguments, MPIDBG_ROLE_RECV, record->site, cause);
  if (traits & CALL_SENDS && (traits & CALL_CANCELLED || cause == MPIDBG_CAUSE_ERROR))
    doubt_message(&record->arguments, MPIDBG_ROLE_SEND, request_latest_site(record), cause);
}

/* A cancelled send, an MPI_Isendrecv, whose status is not to be trusted in MPICH, or no status. */
static RARE void count_unusual(const struct request_private *request, const MPI_Status *status) {
  const struct mpidbg_request *record = request->record;
  const struct mpidbg_operand *receive = &record->arguments.recv;
  if (status && !(request->traits & CALL_RECEIVES)) {
    if (status_is_cancelled(status))
      counts_take_back_send(&record->arguments, request_latest_site(record), record->call);
  } else if (!(record->flags & MPIDBG_REQUEST_CANCELLED) && receive->peer != MPI_ANY_SOURCE &&
             receive->tag != MPI_ANY_TAG) {
    counts_add_receive(&record->arguments,
                       request_receipt(request, receive->peer, receive->tag, -1), NULL);
  } else {
    request_lose_end(request, MPIDBG_CAUSE_UNSEEN);
  }
}

/* Returns the length of what it has received, if that may be less than its buffer's; else -1. */
static int64_t count(struct request_private *request, const MPI_Status *status) {
  unsigned traits = request->traits;
  if (!(traits & (CALL_TAKES_ANY_LENGTH | CALL_RECEIVES | CALL_CANCELLED)))
    return -1;
  int64_t bytes = LIKELY(status) ? status_bytes(status) : -1;
  if (UNLIKELY(!status || (traits & (CALL_SENDS | CALL_RECEIVES)) != CALL_RECEIVES)) {
    if (traits & (CALL_RECEIVES | CALL_CANCELLED))
      count_unusual(request, status);
  } else if (LIKELY(bytes) || !status_is_cancelled(status)) {
    counts_add_receive(&request->record->arguments,
                       request_receipt(request, status->MPI_SOURCE, status->MPI_TAG, bytes),
                       &request->counter);
  }
  return traits & CALL_TAKES_ANY_LENGTH ? bytes : -1;
}

static void check_and_count(struct request_private *request, const struct call *call,
                            const MPI_Status *status) {
  int64_t received = count(request, status);
  on_request_completed(request, status);
  if (LIKELY(level >= MPIDBG_LEVEL_CHECK))
    buffers_complete(request->buffers, call, received);
}

__attribute__((noinline, flatten)) void request_complete(struct request_private *request,
                                                         const struct call *call,
                                                         const MPI_Status *status) {
  if (request->record->state == MPIDBG_REQUEST_ACTIVE) {
    check_and_count(request, call, status);
    become_inactive(request);
  }
}

__attribute__((noinline, flatten)) void request_release(struct request_private *request) {
  request_deactivate(request);
  request_close(request);
  plan_give_request(request);
}

void request_finish(struct request_private *request, const struct call *call,
                    const MPI_Status *status) {
  if (LIKELY(request->record->state == MPIDBG_REQUEST_ACTIVE)) {
    check_and_count(request, call, status);
    request->record->state = MPIDBG_REQUEST_DONE;
    let_go(request);
  }
  request_close(request);
  plan_give_request(request);
}

static __attribute__((noinline, flatten)) void complete_for_target(const struct call *call,
                                                                   int target) {
  for (struct request_private *request = rma_list_first(call->comm, target), *next;
       request && (target == MPI_ANY_SOURCE || target == request->target); request = next) {
    next = request->next_rma;
    if (request->record->flags & MPIDBG_REQUEST_NO_HANDLE)
      request_finish(request, call, NULL);
    else
      request_complete(request, call, NULL);
  }
}

void requests_synchronised(const struct call *call, int target) {
  if (!call->comm)
    return;
  change_begin();
  complete_for_target(call, target);
  if (target != MPI_ANY_SOURCE && comm_private(call->comm)->first_rma)
    complete_for_target(call, MPI_PROC_NULL);
  change_end();
}

void requests_lose_awaited(void) {
  for (uint32_t index = 1; index < request_pool.table->used; index++)
    if (request_at(index)->state == MPIDBG_REQUEST_ACTIVE &&
        request_awaiter(request_at(index)) == self.index)
      request_lose_end(request_private(index), MPIDBG_CAUSE_ERROR);
}
