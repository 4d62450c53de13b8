/* The handles that the table of parameters does not lead to: those in arrays of requests and of
 * blocks, and the target's datatype of a one-sided call, which is no part of a plan. */
#include "mpi/events.h"
#include "mpi/one_sided.h"
#include "record/handles.h"
#include "record/peer_blocks.h"
#include "record/request.h"

static __attribute__((noinline)) void check(const struct call *call, enum handle_use use,
                                            enum mpidbg_handle_kind kind, uint64_t value) {
  struct invocation invocation = {(struct call *)call, .id = call->record->call,
                                  .is_nested = light_call.call != NULL};
  handles_check(&invocation, (struct handle_parameter){.use = use, .kind = kind}, value);
}

/* Only an outermost call is still writing its record. MPI_Request_free is in the table. */
static RARE void check_request(MPI_Request handle) {
  const struct call *call = self.call;
  if (freed_handles[MPIDBG_HANDLE_REQUEST] && call && call->record->sequence % 2 &&
      call->record->call != CALL_Request_free)
    check(call, USE_READS, MPIDBG_HANDLE_REQUEST, HANDLE_KEY(handle));
}

SUBSCRIBER(hidden_handles, on_unknown_request)(MPI_Request handle) { check_request(handle); }

/* Two starts are mostly enough to tell a table of requests from a leak. */
SUBSCRIBER(hidden_handles, on_request_restarted)
(const struct call *call, const struct request_private *request) {
  if (UNLIKELY(crowded_lines) && (request->record->starts <= 2 || piling_lines))
    check(call, USE_READS, MPIDBG_HANDLE_REQUEST, request->record->handle);
}

SUBSCRIBER(hidden_handles, on_blocks_given)
(const struct call *call, enum mpidbg_role role, const struct blocks *blocks, int peers,
 uint64_t absent) {
  (void)role;
  for (int peer = 0; blocks->datatypes && peer < peers; peer++) {
    if (number_at(blocks->counts, peer) <= 0 || (peer < 64 && absent >> peer & 1))
      continue;
    uint64_t value = HANDLE_KEY(blocks->datatypes[peer]);
    if (handle_may_matter(MPIDBG_HANDLE_DATATYPE, value))
      check(call, USE_MOVES, MPIDBG_HANDLE_DATATYPE, value);
  }
}

SUBSCRIBER(hidden_handles, on_rma_access)
(const struct call *call, const struct rma_access *access) {
  uint64_t value = HANDLE_KEY(access->datatype);
  if (UNLIKELY(handle_may_matter(MPIDBG_HANDLE_DATATYPE, value))) {
    state_lock();
    check(call, USE_MOVES, MPIDBG_HANDLE_DATATYPE, value);
    state_unlock();
  }
}
