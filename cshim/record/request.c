#include "record/request.h"

#include "check/checks.h"
#include "comms/comm.h"
#include "entry/loading.h"
#include "mpi/status.h"
#include "record/buffer.h"
#include "record/debugger.h"
#include "record/errors.h"
#include "record/message_counts.h"
#include "record/observation.h"
#include "record/proxy_request.h"
#include "types/datatype.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"

enum { CAPACITY = 1 << 21 };

/* Marks a value in `by_handle` as a proxy's index. */
#define PROXY 0x80000000U

struct pool request_pool;

static struct map by_handle;
static struct map by_message;
/* The first of the one-sided operations that wait for synchronisation, by window and target. Each
 * window has one list, in which those of a target lie together. */
static struct map by_target;
static uint64_t posted;
static uint32_t without_handle;
static MPI_Request known_shared;

void requests_init(void) {
  pool_init(&request_pool, MPIDBG_TABLE_REQUESTS, sizeof(struct mpidbg_request),
            sizeof(struct request_private), CAPACITY);
}

uint64_t requests_posted(void) { return posted; }

uint32_t request_find(MPI_Request *handle) {
  uint32_t found = map_get(&by_handle, HANDLE_KEY(*handle));
  if (!(found & PROXY))
    return found;
  const struct proxy_request *proxy = proxy_at(found & ~PROXY);
  *handle = proxy->real;
  return proxy->request;
}

static int target_of(uint32_t index) {
  const struct mpidbg_arguments *arguments = &request_at(index)->arguments;
  return arguments->send.has & MPIDBG_HAS_PEER ? arguments->send.peer : arguments->recv.peer;
}

static uint64_t target_key(uint32_t window, int target) {
  return (uint64_t)window << 32 | (uint32_t)target;
}

static uint32_t *link_to(const struct request_private *own, uint32_t window) {
  return own->previous_rma ? &request_private(own->previous_rma)->next_rma
                           : &comm_private(window)->first_rma;
}

static bool join_window(uint32_t index, uint32_t window) {
  uint64_t key = target_key(window, target_of(index));
  uint32_t next = map_get(&by_target, key);
  if (!map_put(&by_target, key, index))
    return false;
  struct request_private *own = request_private(index);
  own->in_window = true;
  own->next_rma = next ? next : comm_private(window)->first_rma;
  own->previous_rma = next ? request_private(next)->previous_rma : 0;
  *link_to(own, window) = index;
  if (own->next_rma)
    request_private(own->next_rma)->previous_rma = index;
  return true;
}

static __attribute__((noinline)) void leave_window(uint32_t index) {
  struct request_private *own = request_private(index);
  uint32_t window = id_index(request_at(index)->arguments.comm);
  uint64_t key = target_key(window, target_of(index));
  own->in_window = false;
  if (own->next_rma)
    request_private(own->next_rma)->previous_rma = own->previous_rma;
  *link_to(own, window) = own->next_rma;
  if (map_get(&by_target, key) != index)
    return;
  map_remove(&by_target, key, index);
  if (own->next_rma && target_of(own->next_rma) == target_of(index))
    map_put(&by_target, key, own->next_rma);
}

static void for_each_datatype(const struct mpidbg_arguments *arguments, void (*action)(uint32_t)) {
  if (arguments->send.has & MPIDBG_HAS_DATA)
    action(id_index(arguments->send.datatype));
  if (arguments->recv.has & MPIDBG_HAS_DATA)
    action(id_index(arguments->recv.datatype));
}

/* Leaves the record open for writing. */
static uint32_t create(struct call *call, uint64_t handle) {
  uint32_t index = pool_take(&request_pool);
  if (UNLIKELY(!index)) {
    note_gap(MPIDBG_GAP_REQUESTS);
    return 0;
  }
  struct mpidbg_request *request = request_at(index);
  struct request_private *own = request_private(index);
  struct mpidbg_call *record = call->record;
  uint32_t traits = own->traits = call->traits;
  own->proxy = 0;
  record_begin(&request->sequence);
  request->call = record->call;
  request->state = MPIDBG_REQUEST_INACTIVE;
  request->flags = traits & CALL_PERSISTENT ? MPIDBG_REQUEST_PERSISTENT : 0;
  request->site = record->site;
  request->started = request->starts = 0;
  request->start_site = request->awaited_by = request->has_fortran = 0;
  request->number = record->request = ++posted;
  request->handle = handle;
  request->object_class = object_class(handle);
  request->arguments = record->arguments;
  request->buffers = buffers_create(index, call_buffers(), call->buffer_count, call->trace);
  comm_hold(call->comm);
  for_each_datatype(&record->arguments, datatype_hold);
  return index;
}

RARE void request_list_buffer(uint32_t index) {
  struct mpidbg_request *request = request_at(index);
  uint32_t traits = request_private(index)->traits;
  bool sends = traits & CALL_SENDS;
  const struct mpidbg_operand *data = sends ? &request->arguments.send : &request->arguments.recv;
  if (request->buffers || !call_implies_buffer(traits) || !(data->has & MPIDBG_HAS_DATA) ||
      !data->datatype || data->count <= 0 ||
      (data->has & MPIDBG_HAS_PEER && data->peer == MPI_PROC_NULL))
    return;
  struct buffer_argument argument = {data->address, data->count, id_index(data->datatype),
                                     .role = sends ? MPIDBG_ROLE_SEND : MPIDBG_ROLE_RECV};
  request->buffers = buffers_create(index, &argument, 1, NULL);
}

static void activate(uint32_t index, struct mpidbg_request *request, const struct call *call) {
  request->state = MPIDBG_REQUEST_ACTIVE;
  request_private(index)->thread = self.index;
  if (level >= MPIDBG_LEVEL_CHECK)
    check_activation(index, call);
  if (UNLIKELY(watch_is_on())) {
    watched_follow_control();
    watched_update_request(index);
  }
}

void request_start(uint32_t index, const struct call *call) {
  struct mpidbg_request *request = request_at(index);
  request->start_site = call->record->site;
  request->started = ++posted;
  request->starts++;
  request->flags &= ~MPIDBG_REQUEST_CANCELLED;
  request_private(index)->traits &= ~CALL_CANCELLED;
  activate(index, request, call);
}

/* What an active request holds besides its record. */
static void let_go(uint32_t index, const struct mpidbg_request *request, bool in_window) {
  bool watching = watch_is_on();
  if (level >= MPIDBG_LEVEL_CHECK || UNLIKELY(watching))
    buffers_unclaim(request->buffers);
  if (UNLIKELY(in_window))
    leave_window(index);
  if (UNLIKELY(watching))
    debugger_request_over(request->number);
}

void request_deactivate(uint32_t index) {
  struct mpidbg_request *request = request_at(index);
  if (request->state != MPIDBG_REQUEST_ACTIVE)
    return;
  request->state =
      request->flags & MPIDBG_REQUEST_PERSISTENT ? MPIDBG_REQUEST_INACTIVE : MPIDBG_REQUEST_DONE;
  let_go(index, request, request_private(index)->in_window);
}

static uint64_t order_of(const struct mpidbg_request *request) {
  return request->started ? request->started : request->number;
}

static uint32_t latest_site(const struct mpidbg_request *request) {
  return request->start_site ? request->start_site : request->site;
}

static struct receipt receipt_of(uint32_t index, int source, int tag, int64_t bytes) {
  const struct mpidbg_request *request = request_at(index);
  return (struct receipt){
      request->site, request->call, request_private(index)->thread, order_of(request), source,
      tag,           bytes};
}

RARE void request_lose_end(uint32_t index, enum mpidbg_cause cause) {
  const struct mpidbg_request *request = request_at(index);
  uint32_t traits = request_private(index)->traits;
  if (traits & CALL_RECEIVES)
    counts_doubt_message(&request->arguments, MPIDBG_ROLE_RECV, request->site, cause);
  if (traits & CALL_SENDS && (traits & CALL_CANCELLED || cause == MPIDBG_CAUSE_ERROR))
    counts_doubt_message(&request->arguments, MPIDBG_ROLE_SEND, latest_site(request), cause);
}

/* A cancelled send, an MPI_Isendrecv, whose status is not to be trusted in MPICH, or no status. */
static RARE void count_unusual(uint32_t index, unsigned traits, const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  const struct mpidbg_operand *receive = &request->arguments.recv;
  if (status && !(traits & CALL_RECEIVES)) {
    if (status_is_cancelled(status))
      counts_take_back_send(&request->arguments, latest_site(request), request->call);
  } else if (!(request->flags & MPIDBG_REQUEST_CANCELLED) && receive->peer != MPI_ANY_SOURCE &&
             receive->tag != MPI_ANY_TAG) {
    counts_add_receive(&request->arguments, receipt_of(index, receive->peer, receive->tag, -1));
  } else {
    request_lose_end(index, MPIDBG_CAUSE_UNSEEN);
  }
}

static void check_and_count(uint32_t index, const struct mpidbg_request *request, unsigned traits,
                            const struct call *call, const MPI_Status *status) {
  int64_t bytes =
      status && traits & (CALL_TAKES_ANY_LENGTH | CALL_RECEIVES) ? status_bytes(status) : -1;
  if (level >= MPIDBG_LEVEL_CHECK)
    check_completion(index, call, traits & CALL_TAKES_ANY_LENGTH ? bytes : -1);
  if (!(traits & (CALL_RECEIVES | CALL_CANCELLED)))
    return;
  if (UNLIKELY(!status || traits & CALL_SENDS))
    count_unusual(index, traits, status);
  else if (bytes || !status_is_cancelled(status))
    counts_add_receive(&request->arguments,
                       receipt_of(index, status->MPI_SOURCE, status->MPI_TAG, bytes));
}

__attribute__((noinline, flatten)) void request_complete(uint32_t index, const struct call *call,
                                                         const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  if (request->state == MPIDBG_REQUEST_ACTIVE) {
    check_and_count(index, request, request_private(index)->traits, call, status);
    request_deactivate(index);
  }
}

void request_fail(uint32_t index, int code, const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  if (request->state != MPIDBG_REQUEST_ACTIVE)
    return;
  struct mpidbg_operation receive = operation_of_request(index, MPIDBG_ROLE_RECV);
  if (status && request_private(index)->traits & CALL_RECEIVES && error_is_truncation(code))
    errors_note_truncation(receive, receipt_of(index, status->MPI_SOURCE, status->MPI_TAG, -1));
  else
    request_lose_end(index, MPIDBG_CAUSE_ERROR);
  request_deactivate(index);
}

static void release(uint32_t index, struct mpidbg_request *request, uint32_t proxy) {
  if (proxy)
    proxy_give(proxy);
  else if (UNLIKELY(request->flags & MPIDBG_REQUEST_NO_HANDLE))
    without_handle--;
  else if (UNLIKELY(request->state == MPIDBG_REQUEST_MATCHED))
    map_remove(&by_message, request->handle, index);
  else
    map_remove(&by_handle, request->handle, index);
  record_begin(&request->sequence);
  request->state = MPIDBG_REQUEST_UNUSED;
  request->number = 0;
  record_end(&request->sequence);
  buffers_destroy(request->buffers);
  for_each_datatype(&request->arguments, datatype_drop);
  comm_drop(id_index(request->arguments.comm));
  pool_give(&request_pool, index);
}

__attribute__((noinline)) void request_release(uint32_t index) {
  request_deactivate(index);
  release(index, request_at(index), request_private(index)->proxy);
}

void request_finish(uint32_t index, const struct call *call, const MPI_Status *status) {
  struct mpidbg_request *request = request_at(index);
  const struct request_private *own = request_private(index);
  if (LIKELY(request->state == MPIDBG_REQUEST_ACTIVE)) {
    check_and_count(index, request, own->traits, call, status);
    request->state = MPIDBG_REQUEST_DONE;
    let_go(index, request, own->in_window);
  }
  release(index, request, own->proxy);
}

/* MPI gave out a handle that a request of ours still has. Either the handle is a shared one, or
 * that request is over: another thread is just returning from its wait, or we missed its end. */
static RARE bool is_shared(MPI_Request handle, uint32_t holder) {
  int complete = 0;
  MPI_Status status;
  state_unlock();
  mpi.Request_get_status(handle, &complete, &status);
  state_lock();
  if (complete && map_get(&by_handle, HANDLE_KEY(handle)) == holder &&
      !request_at(holder)->awaited_by)
    known_shared = handle;
  return complete;
}

static uint32_t create_with_proxy(struct call *call, MPI_Request *handle) {
  bool fresh = false;
  uint32_t number = proxy_take(&fresh);
  struct proxy_request *proxy = proxy_at(number);
  if (UNLIKELY(!number ||
               (fresh && !map_put(&by_handle, HANDLE_KEY(proxy->handle), number | PROXY)))) {
    /* It then takes the handle from its holder, whose early end can only hide a finding. */
    note_gap(MPIDBG_GAP_STANDINS);
    return 0;
  }
  uint32_t index = create(call, HANDLE_KEY(proxy->handle));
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
  uint32_t holder = map_get(&by_handle, key);
  if (holder && !(holder & PROXY) && !request_at(holder)->awaited_by) {
    if (request_at(holder)->state == MPIDBG_REQUEST_ACTIVE)
      request_lose_end(holder, MPIDBG_CAUSE_UNSEEN);
    request_release(holder);
  }
  return map_place(&by_handle, key);
}

static uint32_t create_with_handle(struct call *call, MPI_Request *handle) {
  uint64_t key = HANDLE_KEY(*handle);
  struct map_entry *place = map_place(&by_handle, key);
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
  uint32_t index = create(call, key);
  if (LIKELY(index))
    map_fill(&by_handle, place, key, index);
  return index;
}

static uint32_t create_without_handle(struct call *call) {
  /* One epoch can hold any number of puts, and must not crowd out the requests. */
  if (without_handle >= request_pool.table->capacity / 2) {
    note_gap(MPIDBG_GAP_REQUESTS);
    return 0;
  }
  uint32_t index = call->comm ? create(call, 0) : 0;
  if (index) {
    request_at(index)->flags |= MPIDBG_REQUEST_NO_HANDLE;
    without_handle++;
  }
  return index;
}

void request_post(struct call *call, MPI_Request *handle) {
  if (handle && UNLIKELY(*handle == mpi.request_null))
    return;
  change_begin();
  uint32_t index = handle ? create_with_handle(call, handle) : create_without_handle(call);
  if (LIKELY(index)) {
    struct mpidbg_request *request = request_at(index);
    if (!(call->traits & CALL_PERSISTENT))
      activate(index, request, call);
    bool is_one_sided = !(call->traits & (CALL_SENDS | CALL_RECEIVES)) && call->comm &&
                        comm_at(call->comm)->kind == MPIDBG_COMM_WINDOW;
    bool is_followed = !is_one_sided || join_window(index, call->comm);
    record_end(&request->sequence);
    if (UNLIKELY(!is_followed)) {
      note_gap(MPIDBG_GAP_REQUESTS);
      request_release(index);
    }
  }
  change_end();
}

void request_post_message(struct call *call, MPI_Message message, const MPI_Status *status) {
  if (message == mpi.message_no_proc || !call->comm)
    return;
  change_begin();
  uint32_t index = create(call, HANDLE_KEY(message));
  if (index) {
    struct mpidbg_request *request = request_at(index);
    request->state = MPIDBG_REQUEST_MATCHED;
    request->arguments.recv.peer = status->MPI_SOURCE;
    request->arguments.recv.tag = status->MPI_TAG;
    comm_private(call->comm)->probed = true;
    record_end(&request->sequence);
    map_put(&by_message, request->handle, index);
  }
  change_end();
}

void request_take_message(struct call *call, MPI_Message message) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  uint32_t index = map_get(&by_message, HANDLE_KEY(message));
  if (index) {
    *arguments = request_at(index)->arguments;
    bool alive = arguments->comm && !comm_at(id_index(arguments->comm))->freed;
    if (!alive)
      counts_doubt_message(arguments, MPIDBG_ROLE_RECV, call->record->site, MPIDBG_CAUSE_FREED);
    arguments->comm = alive ? arguments->comm : 0;
    arguments->recv.has &= alive ? ~0U : ~(unsigned)MPIDBG_HAS_TAG;
    call->comm = id_index(arguments->comm);
    request_release(index);
  } else if (message == mpi.message_no_proc) {
    arguments->recv.peer = MPI_PROC_NULL;
    arguments->recv.has = MPIDBG_HAS_PEER;
  }
}

RARE void request_take_nested_message(const struct call *call, MPI_Message message) {
  if (self.locked)
    return;
  change_begin();
  uint32_t index = map_get(&by_message, HANDLE_KEY(message));
  if (index && !call_is_mpis(call)) {
    const struct mpidbg_request *request = request_at(index);
    counts_doubt_message(&request->arguments, MPIDBG_ROLE_RECV, request->site,
                         MPIDBG_CAUSE_CALLBACK);
    request_release(index);
  }
  change_end();
}

/* From `index` on, for as long as they have that target. */
static void complete_run(const struct call *call, uint32_t index, int target) {
  for (uint32_t next; index && (target == MPI_ANY_SOURCE || target == target_of(index));
       index = next) {
    next = request_private(index)->next_rma;
    request_complete(index, call, NULL);
    if (request_at(index)->flags & MPIDBG_REQUEST_NO_HANDLE)
      request_release(index);
  }
}

void requests_synchronised(const struct call *call, int target) {
  if (!call->comm)
    return;
  change_begin();
  if (target == MPI_ANY_SOURCE) {
    complete_run(call, comm_private(call->comm)->first_rma, target);
  } else {
    complete_run(call, map_get(&by_target, target_key(call->comm, target)), target);
    complete_run(call, map_get(&by_target, target_key(call->comm, MPI_PROC_NULL)), MPI_PROC_NULL);
  }
  change_end();
}

void requests_lose_awaited(void) {
  for (uint32_t index = 1; index < request_pool.table->used; index++)
    if (request_at(index)->state == MPIDBG_REQUEST_ACTIVE &&
        request_at(index)->awaited_by == self.index)
      request_lose_end(index, MPIDBG_CAUSE_ERROR);
}
