#include "record/request_post.h"

#include "comms/comm.h"
#include "mpi/bypassed_calls.h"
#include "mpi/events.h"
#include "mpi/session.h"
#include "record/buffer_events.h"
#include "record/joined_operations.h"
#include "record/plan.h"
#include "record/proxy_request.h"
#include "record/request_end.h"
#include "record/rma_lists.h"

static MPI_Request known_shared;

static void activate(struct request_private *request, const struct call *call, bool is_persistent) {
  request->record->state = MPIDBG_REQUEST_ACTIVE;
  request->thread = self.index;
  if (LIKELY(level >= MPIDBG_LEVEL_CHECK) && is_persistent)
    buffers_restart(request->buffers, call);
  else if (LIKELY(level >= MPIDBG_LEVEL_CHECK))
    buffers_start(request->buffers);
  on_request_started(request);
}

void request_start(struct request_private *request, const struct call *call) {
  request_renew(request, call);
  activate(request, call, true);
}

/* MPI gave out a handle that a request of ours still has. Either the handle is a shared one, or
 * that request is over: another thread is just returning from its wait, or we missed its end. */
static RARE bool is_shared(MPI_Request handle, const struct request_private *holder) {
  int complete = 0;
  MPI_Status status;
  state_unlock();
  mpi.Request_get_status(handle, &complete, &status);
  state_lock();
  if (complete && handle_at(handle_find(handle))->request == holder &&
      !request_awaiter(holder->record))
    known_shared = handle;
  return complete;
}

/* Returns the handle's number, anew. */
static RARE uint32_t evict_holder(MPI_Request handle) {
  uint32_t number = handle_find_or_add(handle);
  struct request_private *holder = handle_at(number)->request;
  if (holder && !request_awaiter(holder->record)) {
    if (holder->record->state == MPIDBG_REQUEST_ACTIVE)
      request_lose_end(holder, MPIDBG_CAUSE_UNSEEN);
    request_release(holder);
  } else if (holder) {
    request_leave_list(holder->record);
  }
  return number;
}

static uint32_t take_proxy(void) {
  uint32_t number = proxy_take();
  if (LIKELY(number) || !session_is_world_alone())
    return number;
  plans_stop_keeping_requests();
  return proxy_take();
}

static __attribute__((noinline)) uint32_t choose_contested(struct request_private *request,
                                                           MPI_Request handle,
                                                           const struct request_private *holder,
                                                           unsigned traits) {
  bool is_known = handle == known_shared && !request_awaiter(holder->record);
  if (traits & CALL_PERSISTENT || mpi_is_bypassed || !(is_known || is_shared(handle, holder)))
    return evict_holder(handle);
  if (request->proxy)
    proxy_give(request->proxy);
  if ((request->proxy = take_proxy()))
    return request->proxy;
  /* It then takes the handle from its holder, whose early end can only hide a finding. */
  note_gap(MPIDBG_GAP_STANDINS);
  return evict_holder(handle);
}

/* The number of the handle that the program is to get, or 0. */
static uint32_t choose_handle(struct request_private *request, MPI_Request handle,
                              unsigned traits) {
  if (handle == known_shared && request->proxy && LIKELY(!mpi_is_bypassed) &&
      LIKELY(session_is_world_alone()))
    return request->proxy;
  uint32_t number = handle_find_or_add(handle);
  const struct request_private *holder = handle_at(number)->request;
  return holder ? choose_contested(request, handle, holder, traits) : number;
}

static struct request_private *open_with_handle(struct call *call, unsigned traits,
                                                MPI_Request *given) {
  struct request_private *request = plan_take_request(call);
  if (UNLIKELY(!request))
    return NULL;
  MPI_Request real = *given;
  if (UNLIKELY(!(request->handle = choose_handle(request, real, traits)))) {
    note_gap(MPIDBG_GAP_REQUESTS);
    plan_give_request(request);
    return NULL;
  }
  struct request_handle *handle = handle_at(request->handle);
  handle->request = request;
  handle->real = real;
  request_open(request, call, traits, HANDLE_KEY(*given = handle->given));
  return request;
}

static struct request_private *open_without_handle(struct call *call, unsigned traits) {
  if (UNLIKELY(!request_has_room_without_handle())) {
    note_gap(MPIDBG_GAP_REQUESTS);
    return NULL;
  }
  struct request_private *request = call->comm ? plan_take_request(call) : NULL;
  if (request) {
    request_open(request, call, traits, 0);
    request_go_without_handle(request);
  }
  return request;
}

void request_post(struct call *call, unsigned traits, MPI_Request *handle) {
  if (handle && UNLIKELY(*handle == mpi.request_null))
    return;
  change_begin();
  if (!handle && operation_join(call)) {
    change_end();
    return;
  }
  struct request_private *request =
      LIKELY(handle) ? open_with_handle(call, traits, handle) : open_without_handle(call, traits);
  if (LIKELY(request)) {
    if (traits & CALL_PERSISTENT)
      request->record->state = MPIDBG_REQUEST_INACTIVE;
    else
      activate(request, call, false);
    bool is_one_sided = !(traits & (CALL_SENDS | CALL_RECEIVES)) && call->comm &&
                        comm_at(call->comm)->kind == MPIDBG_COMM_WINDOW;
    bool is_followed = !is_one_sided || rma_list_add(request, call->comm);
    record_end(&request->record->sequence);
    if (UNLIKELY(!is_followed)) {
      note_gap(MPIDBG_GAP_REQUESTS);
      request_release(request);
    }
  }
  change_end();
}
