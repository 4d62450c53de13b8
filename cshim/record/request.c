#include "record/request.h"

#include "comms/comm.h"
#include "mpi/object.h"
#include "record/proxy_request.h"
#include "types/datatype.h"

enum { CAPACITY = 1 << 21 };

struct pool request_pool;
struct map request_by_handle, request_by_message;

static uint64_t posted;
static uint32_t without_handle;

void requests_init(void) {
  pool_init(&request_pool, MPIDBG_TABLE_REQUESTS, sizeof(struct mpidbg_request),
            sizeof(struct request_private), CAPACITY);
}

uint64_t requests_posted(void) { return posted; }

uint32_t request_find(MPI_Request *handle) {
  uint32_t found = map_get(&request_by_handle, HANDLE_KEY(*handle));
  if (!(found & PROXY))
    return found;
  const struct proxy_request *proxy = proxy_at(found & ~PROXY);
  *handle = proxy->real;
  return proxy->request;
}

static void for_each_datatype(const struct mpidbg_arguments *arguments, void (*action)(uint32_t)) {
  if (arguments->send.has & MPIDBG_HAS_DATA)
    action(id_index(arguments->send.datatype));
  if (arguments->recv.has & MPIDBG_HAS_DATA)
    action(id_index(arguments->recv.datatype));
}

uint32_t request_create(struct call *call, uint64_t handle) {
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

uint32_t request_create_without_handle(struct call *call) {
  /* One epoch can hold any number of puts, and must not crowd out the requests. */
  if (without_handle >= request_pool.table->capacity / 2) {
    note_gap(MPIDBG_GAP_REQUESTS);
    return 0;
  }
  uint32_t index = call->comm ? request_create(call, 0) : 0;
  if (index) {
    request_at(index)->flags |= MPIDBG_REQUEST_NO_HANDLE;
    without_handle++;
  }
  return index;
}

void request_renew(uint32_t index, const struct call *call) {
  struct mpidbg_request *request = request_at(index);
  request->start_site = call->record->site;
  request->started = ++posted;
  request->starts++;
  request->flags &= ~MPIDBG_REQUEST_CANCELLED;
  request_private(index)->traits &= ~CALL_CANCELLED;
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

void request_destroy(uint32_t index, struct mpidbg_request *request, uint32_t proxy) {
  if (proxy)
    proxy_give(proxy);
  else if (UNLIKELY(request->flags & MPIDBG_REQUEST_NO_HANDLE))
    without_handle--;
  else if (UNLIKELY(request->state == MPIDBG_REQUEST_MATCHED))
    map_remove(&request_by_message, request->handle, index);
  else
    map_remove(&request_by_handle, request->handle, index);
  record_begin(&request->sequence);
  request->state = MPIDBG_REQUEST_UNUSED;
  request->number = 0;
  record_end(&request->sequence);
  buffers_destroy(request->buffers);
  for_each_datatype(&request->arguments, datatype_drop);
  comm_drop(id_index(request->arguments.comm));
  pool_give(&request_pool, index);
}
