#include "record/matched_message.h"

#include "comms/comm.h"
#include "record/doubts.h"
#include "record/request_end.h"

static struct map by_message;

static void release(uint32_t index) {
  map_remove(&by_message, request_at(index)->handle, index);
  request_release(request_private(index));
}

void message_matched(struct call *call, MPI_Message message, const MPI_Status *status) {
  if (message == mpi.message_no_proc || !call->comm)
    return;
  change_begin();
  struct request_private *own = request_create(call, NULL, 0);
  if (own) {
    request_open(own, call, call->traits, HANDLE_KEY(message));
    own->handle = 0;
    struct mpidbg_request *request = own->record;
    request->state = MPIDBG_REQUEST_MATCHED;
    request->arguments.recv.peer = status->MPI_SOURCE;
    request->arguments.recv.tag = status->MPI_TAG;
    comm_private(call->comm)->probed = true;
    record_end(&request->sequence);
    map_put(&by_message, request->handle, own->index);
  }
  change_end();
}

void message_take(struct call *call, MPI_Message message) {
  struct mpidbg_arguments *arguments = &call->record->arguments;
  uint32_t index = map_get(&by_message, HANDLE_KEY(message));
  if (index) {
    *arguments = request_at(index)->arguments;
    bool alive = arguments->comm && !comm_at(id_index(arguments->comm))->freed;
    if (!alive)
      doubt_message(arguments, MPIDBG_ROLE_RECV, call->record->site, MPIDBG_CAUSE_FREED);
    arguments->comm = alive ? arguments->comm : 0;
    arguments->recv.has &= alive ? ~0U : ~(unsigned)MPIDBG_HAS_TAG;
    call->comm = id_index(arguments->comm);
    release(index);
  } else if (message == mpi.message_no_proc) {
    arguments->recv.peer = MPI_PROC_NULL;
    arguments->recv.has = MPIDBG_HAS_PEER;
  }
}

RARE void message_take_nested(const struct call *call, MPI_Message message) {
  if (self.locked)
    return;
  change_begin();
  uint32_t index = map_get(&by_message, HANDLE_KEY(message));
  if (index && !call_is_mpis(call)) {
    const struct mpidbg_request *request = request_at(index);
    doubt_message(&request->arguments, MPIDBG_ROLE_RECV, request->site, MPIDBG_CAUSE_CALLBACK);
    release(index);
  }
  change_end();
}
