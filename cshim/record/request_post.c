#include "record/request_post.h"

#include "comms/comm.h"
#include "mpi/bypassed_calls.h"
#include "mpi/events.h"
#include "record/buffer_events.h"
#include "record/proxy_request.h"
#include "record/request_end.h"
#include "record/rma_lists.h"

static MPI_Request known_shared;

static void activate(uint32_t index, struct mpidbg_request *request, const struct call *call) {
  request->state = MPIDBG_REQUEST_ACTIVE;
  request_private(index)->thread = self.index;
  if (level >= MPIDBG_LEVEL_CHECK)
    buffers_start(index, call);
  on_request_started(index);
}

void request_start(uint32_t index, const struct call *call) {
  request_renew(index, call);
  activate(index, request_at(index), call);
}

/* MPI gave out a handle that a request of ours still has. Either the handle is a shared one, or
 * that request is over: another thread is just returning from its wait, or we missed its end. */
static RARE bool is_shared(MPI_Request handle, uint32_t holder) {
  int complete = 0;
  MPI_Status status;
  state_unlock();
  mpi.Request_get_status(handle, &complete, &status);
  state_lock();
  if (complete && map_get(&request_by_handle, HANDLE_KEY(handle)) == holder &&
      !request_at(holder)->awaited_by)
    known_shared = handle;
  return complete;
}

static uint32_t create_with_proxy(struct call *call, MPI_Request *handle) {
  bool fresh = false;
  uint32_t number = proxy_take(&fresh);
  struct proxy_request *proxy = proxy_at(number);
  if (UNLIKELY(!number || (fresh && !map_put(&request_by_handle, HANDLE_KEY(proxy->handle),
                                             number | PROXY)))) {
    /* It then takes the handle from its holder, whose early end can only hide a finding. */
    note_gap(MPIDBG_GAP_STANDINS);
    return 0;
  }
  uint32_t index = request_create(call, HANDLE_KEY(proxy->handle));
  if (UNLIKELY(!index)) {
    proxy_give(number);
    return 0;
  }
  request_private(index)->proxy = number;
  proxy->request = index;
  proxy->real = *handle;
  *handle = proxy->handle;
  return index;
}

/* Returns the place for the handle, anew. */
static RARE struct map_entry *evict_holder(uint64_t key) {
  uint32_t holder = map_get(&request_by_handle, key);
  if (holder && !(holder & PROXY) && !request_at(holder)->awaited_by) {
    if (request_at(holder)->state == MPIDBG_REQUEST_ACTIVE)
      request_lose_end(holder, MPIDBG_CAUSE_UNSEEN);
    request_release(holder);
  }
  return map_place(&request_by_handle, key);
}

static uint32_t create_with_handle(struct call *call, MPI_Request *handle) {
  uint64_t key = HANDLE_KEY(*handle);
  struct map_entry *place = map_place(&request_by_handle, key);
  uint32_t holder = place ? place->value : 0;
  if (holder && !(holder & PROXY)) {
    bool is_known = *handle == known_shared && !request_at(holder)->awaited_by;
    bool may_use_proxy = !(call->traits & CALL_PERSISTENT) && !mpi_is_bypassed &&
                         (is_known || is_shared(*handle, holder));
    uint32_t index = may_use_proxy ? create_with_proxy(call, handle) : 0;
    if (LIKELY(index))
      return index;
    place = evict_holder(key);
  }
  if (UNLIKELY(!place)) {
    note_gap(MPIDBG_GAP_REQUESTS);
    return 0;
  }
  uint32_t index = request_create(call, key);
  if (LIKELY(index))
    map_fill(&request_by_handle, place, key, index);
  return index;
}

void request_post(struct call *call, MPI_Request *handle) {
  if (handle && UNLIKELY(*handle == mpi.request_null))
    return;
  change_begin();
  uint32_t index = handle ? create_with_handle(call, handle) : request_create_without_handle(call);
  if (LIKELY(index)) {
    struct mpidbg_request *request = request_at(index);
    if (!(call->traits & CALL_PERSISTENT))
      activate(index, request, call);
    bool is_one_sided = !(call->traits & (CALL_SENDS | CALL_RECEIVES)) && call->comm &&
                        comm_at(call->comm)->kind == MPIDBG_COMM_WINDOW;
    bool is_followed = !is_one_sided || rma_list_add(index, call->comm);
    record_end(&request->sequence);
    if (UNLIKELY(!is_followed)) {
      note_gap(MPIDBG_GAP_REQUESTS);
      request_release(index);
    }
  }
  change_end();
}
