#include "request.h"

#include "buffer.h"
#include "checks.h"
#include "comm.h"
#include "datatype.h"
#include "debugger.h"
#include "errors.h"
#include "finding.h"
#include "guard.h"
#include "ledger.h"
#include "loading.h"
#include "standin.h"
#include "status.h"
#include "watch.h"

enum { CAPACITY = 1 << 21 };

/* Marks a value in `by_handle` as a stand-in's index. */
#define STANDIN 0x80000000U

struct pool request_pool;

static struct map by_handle;
static struct map by_message;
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
  if (!(found & STANDIN))
    return found;
  const struct standin *standin = standin_at(found & ~STANDIN);
  *handle = standin->real;
  return standin->request;
}

static void join_window(uint32_t index, uint32_t window) {
  struct request_private *own = request_private(index);
  uint32_t *first = &comm_private(window)->first_rma;
  own->in_window = true;
  own->next_rma = *first;
  own->previous_rma = 0;
  if (*first)
    request_private(*first)->previous_rma = index;
  *first = index;
}

static __attribute__((noinline)) void leave_window(uint32_t index) {
  struct request_private *own = request_private(index);
  uint32_t window = id_index(request_at(index)->arguments.comm);
  own->in_window = false;
  if (own->next_rma)
    request_private(own->next_rma)->previous_rma = own->previous_rma;
  *(own->previous_rma ? &request_private(own->previous_rma)->next_rma
                      : &comm_private(window)->first_rma) = own->next_rma;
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
  own->standin = 0;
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
  request->buffers = buffers_create(index, call_pieces(), call->piece_count, call->trace);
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
  struct piece piece = {data->address, data->count, id_index(data->datatype),
                        .role = sends ? MPIDBG_ROLE_SEND : MPIDBG_ROLE_RECV};
  request->buffers = buffers_create(index, &piece, 1, NULL);
}

static void activate(uint32_t index, struct mpidbg_request *request, const struct call *call) {
  request->state = MPIDBG_REQUEST_ACTIVE;
  if (level >= MPIDBG_LEVEL_CHECK)
    check_activation(index, call);
  if (UNLIKELY(watch_is_on())) {
    guards_follow_control();
    guards_consider(index);
  }
}

void request_start(uint32_t index, const struct call *call) {
  struct mpidbg_request *request = request_at(index);
  request->start_site = call->record->site;
  request->started = ++posted;
  request->starts++;
  request->flags &= ~MPIDBG_REQUEST_CANCELLED;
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

static void check_and_count(uint32_t index, const struct mpidbg_request *request, unsigned traits,
                            const struct call *call, const MPI_Status *status) {
  if (level >= MPIDBG_LEVEL_CHECK)
    check_completion(index, call,
                     status && traits & CALL_TAKES_ANY_LENGTH ? status_bytes(status) : -1);
  if (!(traits & CALL_RECEIVES))
    return;
  if (LIKELY(status && !(traits & CALL_SENDS)))
    ledger_receive(&request->arguments, request->site, request->call, order_of(request), status,
                   true);
  else
    request_lose_receive(index); /* MPI_Isendrecv's status is not to be trusted in MPICH */
}

__attribute__((noinline, flatten)) void request_complete(uint32_t index, const struct call *call,
                                                         const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  if (request->state == MPIDBG_REQUEST_ACTIVE) {
    check_and_count(index, request, request_private(index)->traits, call, status);
    request_deactivate(index);
  }
}

RARE void request_lose_sight(uint32_t index) {
  const struct mpidbg_request *request = request_at(index);
  if (request_private(index)->traits & (CALL_SENDS | CALL_RECEIVES))
    ledger_doubt(id_index(request->arguments.comm), MPIDBG_TALLY_DOUBTED_MESSAGES);
}

RARE void request_lose_receive(uint32_t index) {
  const struct mpidbg_request *request = request_at(index);
  if (request_private(index)->traits & CALL_RECEIVES)
    ledger_lose_receive(&request->arguments, request->site, request->call);
}

void request_fail(uint32_t index, int code, const MPI_Status *status) {
  const struct mpidbg_request *request = request_at(index);
  if (request->state != MPIDBG_REQUEST_ACTIVE)
    return;
  struct mpidbg_operation receive = operation_of_request(index, MPIDBG_ROLE_RECV);
  if (status && request_private(index)->traits & CALL_RECEIVES && error_is_truncation(code))
    errors_note_truncation(receive, status);
  else
    request_lose_sight(index);
  request_deactivate(index);
}

static void release(uint32_t index, struct mpidbg_request *request, uint32_t standin) {
  if (standin)
    standin_give(standin);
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
  release(index, request_at(index), request_private(index)->standin);
}

void request_finish(uint32_t index, const struct call *call, const MPI_Status *status) {
  struct mpidbg_request *request = request_at(index);
  const struct request_private *own = request_private(index);
  if (LIKELY(request->state == MPIDBG_REQUEST_ACTIVE)) {
    check_and_count(index, request, own->traits, call, status);
    request->state = MPIDBG_REQUEST_DONE;
    let_go(index, request, own->in_window);
  }
  release(index, request, own->standin);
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

static uint32_t create_with_standin(struct call *call, MPI_Request *handle) {
  bool fresh = false;
  uint32_t number = standin_take(&fresh);
  struct standin *standin = standin_at(number);
  if (UNLIKELY(!number ||
               (fresh && !map_put(&by_handle, HANDLE_KEY(standin->handle), number | STANDIN)))) {
    /* A wait on this one ends the holder of the handle early, which can only hide a finding. */
    note_gap(MPIDBG_GAP_REQUESTS);
    return 0;
  }
  uint32_t index = create(call, HANDLE_KEY(standin->handle));
  if (UNLIKELY(!index)) {
    standin_give(number);
    return 0;
  }
  request_private(index)->standin = number;
  standin->request = index;
  standin->real = *handle;
  *handle = standin->handle;
  return index;
}

/* Returns the place for the handle, anew. */
static RARE struct map_entry *evict_holder(uint64_t key) {
  uint32_t holder = map_get(&by_handle, key);
  if (holder && !(holder & STANDIN) && !request_at(holder)->awaited_by) {
    request_lose_sight(holder);
    request_release(holder);
  }
  return map_place(&by_handle, key);
}

static uint32_t create_with_handle(struct call *call, MPI_Request *handle) {
  uint64_t key = HANDLE_KEY(*handle);
  struct map_entry *place = map_place(&by_handle, key);
  uint32_t holder = place ? place->value : 0;
  if (holder && !(holder & STANDIN)) {
    bool is_known = *handle == known_shared && !request_at(holder)->awaited_by;
    if (!(call->traits & CALL_PERSISTENT) && !mpi_is_bypassed &&
        (is_known || is_shared(*handle, holder)))
      return create_with_standin(call, handle);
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
  state_lock();
  uint32_t index = handle ? create_with_handle(call, handle) : create_without_handle(call);
  if (LIKELY(index)) {
    struct mpidbg_request *request = request_at(index);
    if (!(call->traits & CALL_PERSISTENT))
      activate(index, request, call);
    if (!(call->traits & (CALL_SENDS | CALL_RECEIVES)) && call->comm &&
        comm_at(call->comm)->kind == MPIDBG_COMM_WINDOW)
      join_window(index, call->comm);
    record_end(&request->sequence);
  }
  state_unlock();
}

void request_post_message(struct call *call, MPI_Message message, const MPI_Status *status) {
  if (message == mpi.message_no_proc || !call->comm)
    return;
  state_lock();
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
  state_unlock();
}

void request_take_message(struct call *call, MPI_Message message) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  uint32_t index = map_get(&by_message, HANDLE_KEY(message));
  if (index) {
    *arguments = request_at(index)->arguments;
    bool alive = arguments->comm && !comm_at(id_index(arguments->comm))->freed;
    if (!alive)
      ledger_doubt(id_index(arguments->comm), MPIDBG_TALLY_DOUBTED_MESSAGES);
    arguments->comm = alive ? arguments->comm : 0;
    call->comm = id_index(arguments->comm);
    request_release(index);
  } else if (message == mpi.message_no_proc) {
    arguments->recv.peer = MPI_PROC_NULL;
    arguments->recv.has = MPIDBG_HAS_PEER;
  }
}

void requests_synchronised(const struct call *call, int target) {
  if (!call->comm)
    return;
  state_lock();
  for (uint32_t index, next = comm_private(call->comm)->first_rma; (index = next);) {
    const struct mpidbg_request *request = request_at(index);
    const struct mpidbg_arguments *arguments = &request->arguments;
    int peer = arguments->send.has & MPIDBG_HAS_PEER ? arguments->send.peer : arguments->recv.peer;
    next = request_private(index)->next_rma;
    if (target != MPI_ANY_SOURCE && target != peer && peer != MPI_PROC_NULL)
      continue;
    request_complete(index, call, NULL);
    if (request->flags & MPIDBG_REQUEST_NO_HANDLE)
      request_release(index);
  }
  state_unlock();
}

void requests_lose_sight_of_awaited(void) {
  for (uint32_t index = 1; index < request_pool.table->used; index++)
    if (request_at(index)->state == MPIDBG_REQUEST_ACTIVE &&
        request_at(index)->awaited_by == self.index)
      request_lose_sight(index);
}
