#include "record/request_end.h"

#include "mpi/events.h"
#include "mpi/status.h"
#include "record/active_buffers.h"
#include "record/buffer_events.h"
#include "record/doubts.h"
#include "record/rma_lists.h"

/* What an active request holds besides its record. */
static void let_go(uint32_t index, const struct mpidbg_request *request, bool in_window) {
  if (level >= MPIDBG_LEVEL_CHECK)
    buffers_unclaim(request->buffers);
  if (UNLIKELY(in_window))
    rma_list_remove(index);
  on_request_ended(index);
}

void request_deactivate(uint32_t index) {
  struct mpidbg_request *request = request_at(index);
  if (request->state != MPIDBG_REQUEST_ACTIVE)
    return;
  request->state =
      request->flags & MPIDBG_REQUEST_PERSISTENT ? MPIDBG_REQUEST_INACTIVE : MPIDBG_REQUEST_DONE;
  let_go(index, request, request_private(index)->in_window);
}

struct receipt request_receipt(uint32_t index, int source, int tag, int64_t bytes) {
  const struct mpidbg_request *request = request_at(index);
  return (struct receipt){request->site,
                          request->call,
                          request_private(index)->thread,
                          request->started ? request->started : request->number,
                          source,
                          tag,
                          bytes};
}

RARE void request_lose_end(uint32_t index, enum mpidbg_cause cause) {
  const struct mpidbg_request *request = request_at(index);
  uint32_t traits = request_private(index)->traits;
  if (traits & CALL_RECEIVES)
    doubt_message(&request->arguments, MPIDBG_ROLE_RECV, request->site, cause);
  if (traits & CALL_SENDS && (traits & CALL_CANCELLED || cause == MPIDBG_CAUSE_ERROR))
    doubt_message(&request->arguments, MPIDBG_ROLE_SEND, request_latest_site(request), cause);
}

/* A cancelled send, an MPI_Isendrecv, whose status is not to be trusted in MPICH, or no status. */
static RARE void count_unusual(uint32_t index, unsigned traits, const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  const struct mpidbg_operand *receive = &request->arguments.recv;
  if (status && !(traits & CALL_RECEIVES)) {
    if (status_is_cancelled(status))
      counts_take_back_send(&request->arguments, request_latest_site(request), request->call);
  } else if (!(request->flags & MPIDBG_REQUEST_CANCELLED) && receive->peer != MPI_ANY_SOURCE &&
             receive->tag != MPI_ANY_TAG) {
    counts_add_receive(&request->arguments,
                       request_receipt(index, receive->peer, receive->tag, -1));
  } else {
    request_lose_end(index, MPIDBG_CAUSE_UNSEEN);
  }
}

static void check_and_count(uint32_t index, const struct mpidbg_request *request, unsigned traits,
                            const struct call *call, const MPI_Status *status) {
  int64_t bytes =
      status && traits & (CALL_TAKES_ANY_LENGTH | CALL_RECEIVES) ? status_bytes(status) : -1;
  if (level >= MPIDBG_LEVEL_CHECK)
    buffers_complete(index, call, traits & CALL_TAKES_ANY_LENGTH ? bytes : -1);
  if (!(traits & (CALL_RECEIVES | CALL_CANCELLED)))
    return;
  if (UNLIKELY(!status || traits & CALL_SENDS))
    count_unusual(index, traits, status);
  else if (bytes || !status_is_cancelled(status))
    counts_add_receive(&request->arguments,
                       request_receipt(index, status->MPI_SOURCE, status->MPI_TAG, bytes));
}

__attribute__((noinline, flatten)) void request_complete(uint32_t index, const struct call *call,
                                                         const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  if (request->state == MPIDBG_REQUEST_ACTIVE) {
    check_and_count(index, request, request_private(index)->traits, call, status);
    request_deactivate(index);
  }
}

__attribute__((noinline)) void request_release(uint32_t index) {
  request_deactivate(index);
  request_destroy(index, request_at(index), request_private(index)->proxy);
}

void request_finish(uint32_t index, const struct call *call, const MPI_Status *status) {
  struct mpidbg_request *request = request_at(index);
  const struct request_private *own = request_private(index);
  if (LIKELY(request->state == MPIDBG_REQUEST_ACTIVE)) {
    check_and_count(index, request, own->traits, call, status);
    request->state = MPIDBG_REQUEST_DONE;
    let_go(index, request, own->in_window);
  }
  request_destroy(index, request, own->proxy);
}

static void complete_for_target(const struct call *call, int target) {
  uint32_t index = rma_list_first(call->comm, target);
  for (uint32_t next; index && (target == MPI_ANY_SOURCE || target == rma_target(index));
       index = next) {
    next = request_private(index)->next_rma;
    request_complete(index, call, NULL);
    if (request_at(index)->flags & MPIDBG_REQUEST_NO_HANDLE)
      request_release(index);
  }
}

__attribute__((flatten)) void requests_synchronised(const struct call *call, int target) {
  if (!call->comm)
    return;
  change_begin();
  complete_for_target(call, target);
  if (target != MPI_ANY_SOURCE)
    complete_for_target(call, MPI_PROC_NULL);
  change_end();
}

void requests_lose_awaited(void) {
  for (uint32_t index = 1; index < request_pool.table->used; index++)
    if (request_at(index)->state == MPIDBG_REQUEST_ACTIVE &&
        request_at(index)->awaited_by == self.index)
      request_lose_end(index, MPIDBG_CAUSE_ERROR);
}
