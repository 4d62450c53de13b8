#include "record/request.h"

#include "comms/comm.h"
#include "mpi/object.h"
#include "record/proxy_request.h"
#include "types/datatype.h"

enum { CAPACITY = 1 << 21 };

struct pool request_pool;
bool request_list_is_stale[MOST_THREADS];

static uint64_t posted;
static uint32_t without_handle;

void requests_init(void) {
  pool_init(&request_pool, MPIDBG_TABLE_REQUESTS, sizeof(struct mpidbg_request),
            sizeof(struct request_private), CAPACITY);
}

uint64_t requests_posted(void) { return posted; }

static void for_each_datatype(const struct mpidbg_arguments *arguments, void (*action)(uint32_t)) {
  if (arguments->send.has & MPIDBG_HAS_DATA)
    action(id_index(arguments->send.datatype));
  if (arguments->recv.has & MPIDBG_HAS_DATA)
    action(id_index(arguments->recv.datatype));
}

static void set_buffers(struct request_private *request, struct buffer_private *first) {
  request->buffers = first;
  request->record->buffers = first ? first->index : 0;
}

__attribute__((noinline, flatten)) struct request_private *
request_create(const struct call *call, const struct buffer_argument *buffers, uint32_t count) {
  uint32_t index = pool_take(&request_pool);
  if (UNLIKELY(!index)) {
    note_gap(MPIDBG_GAP_REQUESTS);
    return NULL;
  }
  struct request_private *request = request_private(index);
  struct mpidbg_request *record = request->record = request_at(index);
  request->index = index;
  request->plan = NULL;
  request->proxy = 0;
  request->counter.length_class = 0;
  record->call = call->record->call;
  record->site = call->record->site;
  record->started = record->starts = record->start_site = 0;
  record->arguments = call->record->arguments;
  set_buffers(request, buffers_create(index, buffers, count, call->trace));
  comm_hold(call->comm);
  for_each_datatype(&record->arguments, datatype_hold);
  return request;
}

__attribute__((noinline, flatten)) void request_destroy(struct request_private *request) {
  if (request->proxy)
    proxy_give(request->proxy);
  buffers_destroy(request->buffers);
  for_each_datatype(&request->record->arguments, datatype_drop);
  comm_drop(id_index(request->record->arguments.comm));
  pool_give(&request_pool, request->index);
}

void request_move(struct request_private *request, const struct buffer_argument *to) {
  struct buffer_private *buffer = request->buffers;
  request->record->arguments.send.address = request->record->arguments.recv.address = to->address;
  if (buffer) {
    buffer_at(buffer->index)->address = buffer->argument.address = to->address;
    buffer->argument.bounds = to->bounds;
  }
}

void request_open(struct request_private *request, struct call *call, unsigned traits,
                  uint64_t handle) {
  struct mpidbg_request *record = request->record;
  struct mpidbg_call *poster = call->record;
  request->traits = traits;
  record_begin(&record->sequence);
  record->flags = traits & CALL_PERSISTENT ? MPIDBG_REQUEST_PERSISTENT : 0;
  record->awaited_by = record->has_fortran = record->listed_by = 0;
  record->number = poster->request = ++posted;
  record->handle = handle;
  record->object_class = object_class(handle);
  /* What may differ between the calls that follow one plan. */
  if (traits & (CALL_SENDS | CALL_JOINS)) {
    record->arguments.counter = poster->arguments.counter;
    record->arguments.ordinal = poster->arguments.ordinal;
  }
  if (traits & CALL_SENDS)
    record->arguments.send.tag = poster->arguments.send.tag;
  if (traits & CALL_RECEIVES)
    record->arguments.recv.tag = poster->arguments.recv.tag;
}

void request_close(struct request_private *request) {
  struct mpidbg_request *record = request->record;
  struct request_handle *handle = handle_at(request->handle);
  /* MPI may have given the handle out again already. */
  if (LIKELY(handle->request == request))
    handle->request = NULL;
  else if (record->flags & MPIDBG_REQUEST_NO_HANDLE)
    without_handle--;
  request_leave_list(record);
  record_begin(&record->sequence);
  record->state = MPIDBG_REQUEST_UNUSED;
  record->number = 0;
  record_end(&record->sequence);
}

/* One epoch can hold any number of puts, and must not crowd out the requests. */
bool request_has_room_without_handle(void) {
  return without_handle < request_pool.table->capacity / 2;
}

void request_go_without_handle(struct request_private *request) {
  request->handle = 0;
  request->record->flags |= MPIDBG_REQUEST_NO_HANDLE;
  without_handle++;
}

void request_renew(struct request_private *request, const struct call *call) {
  struct mpidbg_request *record = request->record;
  if (UNLIKELY(record->start_site != call->record->site))
    request->counter.length_class = 0;
  record->start_site = call->record->site;
  record->started = ++posted;
  record->starts++;
  record->flags &= ~MPIDBG_REQUEST_CANCELLED;
  request->traits &= ~CALL_CANCELLED;
}

RARE void buffer_mark_faulty(uint32_t buffer) {
  buffer_private(buffer)->argument.faulty = true;
  request_private(buffer_at(buffer)->request)->plan_serial = UINT64_MAX;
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
  set_buffers(request_private(index), buffers_create(index, &argument, 1, NULL));
}
