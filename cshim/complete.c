/* The wrappers of the calls that take requests.
 *
 * Unlike other wrappers, these work within another MPI call too: a callback may wait for the
 * program's own request, and a missed completion would be a false alarm later.
 */
#include "calls.h"
#include "ledger.h"
#include "memory.h"
#include "object.h"
#include "request.h"

enum { FEW = 16, ALL = -1 };

struct given {
  uint64_t number; /* tells whether the record is still the same request afterwards */
  uint32_t request;
};

struct batch {
  struct call *call;
  unsigned id;
  bool outermost;
  int count;
  MPI_Request *program; /* the program's handles */
  MPI_Request *handles; /* those for MPI: the same array, or a copy without stand-ins */
  struct given *given;
  MPI_Status *statuses;
  MPI_Status *spare_statuses; /* for when the program ignores them */
  bool receives;
  struct scratch own;
  struct given few[FEW];
  MPI_Status few_statuses[FEW];
  MPI_Request few_handles[FEW];
};

static MPI_Request *make_room(struct batch *batch) {
  size_t each = sizeof(struct given) + sizeof(MPI_Request) + sizeof(MPI_Status);
  batch->given = batch->few;
  batch->own = (struct scratch){0};
  if (LIKELY(batch->count <= FEW))
    return batch->few_handles;
  struct scratch *scratch = batch->outermost ? &self.awaited : &batch->own;
  if (!scratch_reserve(scratch, batch->count * each))
    return NULL;
  batch->given = scratch->data;
  batch->spare_statuses = (MPI_Status *)(batch->given + batch->count);
  return (MPI_Request *)(batch->spare_statuses + batch->count);
}

/* Out of memory: stop following these requests, and give the program MPI's own handles. */
static RARE void forget(struct batch *batch) {
  for (int i = 0; i < batch->count; i++) {
    uint32_t index = request_find(&batch->program[i]);
    if (index)
      request_release(index);
  }
  note_gap(MPIDBG_GAP_REQUESTS);
  batch->count = 0;
}

static inline void look_up(struct batch *batch) {
  MPI_Request *copy = make_room(batch);
  if (UNLIKELY(!copy))
    forget(batch);
  const MPI_Request *program = batch->program;
  struct given *given = batch->given;
  uint32_t awaiter = self.index ? self.index : UINT32_MAX;
  uint32_t known = 0;
  uint32_t traits = 0;
  bool unknown = !copy;
  uint64_t first = 0;
  for (int i = batch->count - 1; copy && i >= 0; i--) {
    MPI_Request handle = program[i];
    uint32_t index = handle == mpi.request_null ? 0 : request_find(&handle);
    if (handle != program[i])
      batch->handles = copy;
    copy[i] = handle;
    given[i].request = index;
    if (!index) {
      unknown |= handle != mpi.request_null;
      continue;
    }
    struct mpidbg_request *request = request_at(index);
    first = given[i].number = request->number;
    request->awaited_by = awaiter;
    traits |= request_private(index)->traits;
    known++;
    object_check(request->handle, request->object_class, request->site, request->call);
  }
  batch->receives = traits & (CALL_TAKES_ANY_LENGTH | CALL_RECEIVES);
  if (batch->outermost) {
    batch->call->record->request = first;
    batch->call->record->request_count = known;
    batch->call->record->arguments.unknown_requests = unknown;
  }
}

/* Returns the handles to pass on. */
static inline MPI_Request *batch_begin(struct batch *batch, struct call *call, unsigned id,
                                       unsigned traits, int count, const MPI_Request *handles) {
  batch->call = call;
  batch->id = id;
  batch->program = batch->handles = (MPI_Request *)handles;
  batch->count = handles && !self.locked ? MAX(count, 0) : 0;
  batch->own.data = NULL;
  batch->spare_statuses = batch->few_statuses;
  batch->statuses = NULL;
  batch->receives = false;
  batch->outermost = call_enter(call, id, traits);
  if (LIKELY(batch->outermost)) {
    look_up(batch);
    call_forward(call);
  } else if (batch->count) {
    state_lock();
    look_up(batch);
    state_unlock();
  }
  return batch->handles;
}

/* Returns the statuses to pass on. */
static inline MPI_Status *batch_statuses(struct batch *batch, MPI_Status *programs) {
  bool ignored = programs == MPI_STATUS_IGNORE;
  if (!ignored && programs != MPI_STATUSES_IGNORE)
    return batch->statuses = programs;
  if (batch->receives)
    return batch->statuses = batch->spare_statuses;
  return programs;
}

static uint32_t still_there(const struct batch *batch, int position) {
  const struct given *given = &batch->given[position];
  return given->request && request_at(given->request)->number == given->number ? given->request : 0;
}

/* `nth` counts the requests that the call has dealt with, as its statuses do. */
typedef void request_action(uint32_t index, const struct batch *batch, int nth);

static void complete(uint32_t index, const struct batch *batch, int nth) {
  request_complete(index, batch->outermost ? batch->call : NULL,
                   batch->statuses ? &batch->statuses[nth] : NULL);
}

/* By another tool, which has the program's call under its other name. */
static bool is_passed_on(const struct batch *batch) {
  return self.call && self.call->record->call == batch->id;
}

static void start(uint32_t index, const struct batch *batch, int nth) {
  (void)nth;
  request_at(index)->awaited_by = 0;
  if (!batch->outermost && request_at(index)->state == MPIDBG_REQUEST_INACTIVE &&
      !is_passed_on(batch))
    request_lose_sight(index);
  if (!batch->outermost || request_at(index)->state != MPIDBG_REQUEST_INACTIVE)
    return;
  struct mpidbg_request *request = request_at(index);
  request_start(index, batch->call);
  if (request_private(index)->traits & CALL_SENDS)
    ledger_send(&request->arguments, request->start_site, request->call);
}

static void cancel(uint32_t index, const struct batch *batch, int nth) {
  (void)batch, (void)nth;
  request_at(index)->flags |= MPIDBG_REQUEST_CANCELLED;
  if (request_private(index)->traits & CALL_SENDS)
    request_lose_sight(index);
}

static void let_go(uint32_t index, const struct batch *batch, int nth) {
  (void)batch, (void)nth;
  if (request_at(index)->state == MPIDBG_REQUEST_ACTIVE)
    request_lose_receive(index);
}

static RARE void fail(uint32_t index, const struct batch *batch, int position, int result) {
  bool by_position = batch->count == 1 || batch->id == CALL_Waitall || batch->id == CALL_Testall;
  const MPI_Status *status = by_position && batch->statuses ? &batch->statuses[position] : NULL;
  int kind = MPI_SUCCESS;
  mpi.Error_class(result, &kind);
  int code = status && kind == MPI_ERR_IN_STATUS ? status->MPI_ERROR : result;
  if (code == MPI_SUCCESS)
    request_complete(index, NULL, status);
  else
    request_fail(index, code, status);
}

/* `completes`: the call has completed them all. */
static inline void settle(const struct batch *batch, int result, bool completes) {
  const struct call *call = batch->outermost ? batch->call : NULL;
  const MPI_Status *statuses = batch->statuses;
  for (int i = 0, count = batch->count; i < count; i++) {
    bool gone = batch->handles[i] == mpi.request_null;
    if (gone && batch->handles != batch->program)
      batch->program[i] = mpi.request_null;
    uint32_t index = still_there(batch, i);
    if (!index)
      continue;
    request_at(index)->awaited_by = 0;
    if (UNLIKELY(result != MPI_SUCCESS))
      fail(index, batch, i, result);
    if (completes && gone)
      request_finish(index, call, statuses ? &statuses[i] : NULL);
    else if (completes)
      complete(index, batch, i);
    else if (gone)
      request_release(index);
  }
}

/* Applies `action` to `chosen` requests: those at `positions`, or ALL. Returns `result`. */
static inline int batch_end(struct batch *batch, int result, request_action *action, int chosen,
                            const int *positions) {
  if (batch->count) {
    state_lock();
    bool completes = action == complete && chosen == ALL;
    for (int i = 0; !completes && i < (chosen == ALL ? batch->count : chosen); i++) {
      unsigned position = chosen == ALL ? i : positions[i];
      uint32_t index = position < (unsigned)batch->count ? still_there(batch, (int)position) : 0;
      if (index)
        action(index, batch, i);
    }
    settle(batch, result, completes);
    state_unlock();
  }
  if (UNLIKELY(batch->own.data))
    scratch_release(&batch->own);
  if (batch->outermost)
    call_leave(batch->call, call_outcome(result, chosen || !(batch->call->traits & CALL_POLLS)));
  return result;
}

static int all_if(int result, const int *flag) {
  return result == MPI_SUCCESS && (!flag || *flag) ? ALL : 0;
}

static int one_if(int result, const int *position) {
  return result == MPI_SUCCESS && *position != MPI_UNDEFINED;
}

static int some_if(int result, const int *count) {
  return result == MPI_SUCCESS && *count != MPI_UNDEFINED ? *count : 0;
}

FAST_WRAPPER int wrap_Wait(struct call *call, MPI_Request *request, MPI_Status *status) {
  struct batch batch;
  request = batch_begin(&batch, call, CALL_Wait, 0, 1, request);
  int result = REAL(call, Wait)(request, batch_statuses(&batch, status));
  return batch_end(&batch, result, complete, all_if(result, NULL), NULL);
}

FAST_WRAPPER int wrap_Waitall(struct call *call, int count, MPI_Request requests[],
                              MPI_Status *statuses) {
  struct batch batch;
  requests = batch_begin(&batch, call, CALL_Waitall, 0, count, requests);
  int result = REAL(call, Waitall)(count, requests, batch_statuses(&batch, statuses));
  return batch_end(&batch, result, complete, all_if(result, NULL), NULL);
}

int wrap_Waitany(struct call *call, int count, MPI_Request requests[], int *position,
                 MPI_Status *status) {
  struct batch batch;
  requests = batch_begin(&batch, call, CALL_Waitany, 0, count, requests);
  int result = REAL(call, Waitany)(count, requests, position, batch_statuses(&batch, status));
  return batch_end(&batch, result, complete, one_if(result, position), position);
}

int wrap_Waitsome(struct call *call, int count, MPI_Request requests[], int *done, int positions[],
                  MPI_Status *statuses) {
  struct batch batch;
  requests = batch_begin(&batch, call, CALL_Waitsome, 0, count, requests);
  int result =
      REAL(call, Waitsome)(count, requests, done, positions, batch_statuses(&batch, statuses));
  return batch_end(&batch, result, complete, some_if(result, done), positions);
}

FAST_WRAPPER int wrap_Test(struct call *call, MPI_Request *request, int *flag, MPI_Status *status) {
  struct batch batch;
  request = batch_begin(&batch, call, CALL_Test, CALL_POLLS, 1, request);
  int result = REAL(call, Test)(request, flag, batch_statuses(&batch, status));
  return batch_end(&batch, result, complete, all_if(result, flag), NULL);
}

int wrap_Testall(struct call *call, int count, MPI_Request requests[], int *flag,
                 MPI_Status *statuses) {
  struct batch batch;
  requests = batch_begin(&batch, call, CALL_Testall, CALL_POLLS, count, requests);
  int result = REAL(call, Testall)(count, requests, flag, batch_statuses(&batch, statuses));
  return batch_end(&batch, result, complete, all_if(result, flag), NULL);
}

FAST_WRAPPER int wrap_Testany(struct call *call, int count, MPI_Request requests[], int *position,
                              int *flag, MPI_Status *status) {
  struct batch batch;
  requests = batch_begin(&batch, call, CALL_Testany, CALL_POLLS, count, requests);
  int result = REAL(call, Testany)(count, requests, position, flag, batch_statuses(&batch, status));
  return batch_end(&batch, result, complete, all_if(result, flag) && one_if(result, position),
                   position);
}

int wrap_Testsome(struct call *call, int count, MPI_Request requests[], int *done, int positions[],
                  MPI_Status *statuses) {
  struct batch batch;
  requests = batch_begin(&batch, call, CALL_Testsome, CALL_POLLS, count, requests);
  int result =
      REAL(call, Testsome)(count, requests, done, positions, batch_statuses(&batch, statuses));
  return batch_end(&batch, result, complete, some_if(result, done), positions);
}

int wrap_Request_get_status(struct call *call, MPI_Request request, int *flag, MPI_Status *status) {
  struct batch batch;
  MPI_Request *handle = batch_begin(&batch, call, CALL_Request_get_status, CALL_POLLS, 1, &request);
  int result = REAL(call, Request_get_status)(*handle, flag, batch_statuses(&batch, status));
  return batch_end(&batch, result, complete, all_if(result, flag), NULL);
}

int wrap_Start(struct call *call, MPI_Request *request) {
  struct batch batch;
  int result = REAL(call, Start)(batch_begin(&batch, call, CALL_Start, 0, 1, request));
  return batch_end(&batch, result, start, all_if(result, NULL), NULL);
}

int wrap_Startall(struct call *call, int count, MPI_Request requests[]) {
  struct batch batch;
  requests = batch_begin(&batch, call, CALL_Startall, 0, count, requests);
  int result = REAL(call, Startall)(count, requests);
  return batch_end(&batch, result, start, all_if(result, NULL), NULL);
}

int wrap_Cancel(struct call *call, MPI_Request *request) {
  struct batch batch;
  int result = REAL(call, Cancel)(batch_begin(&batch, call, CALL_Cancel, 0, 1, request));
  return batch_end(&batch, result, cancel, all_if(result, NULL), NULL);
}

int wrap_Request_free(struct call *call, MPI_Request *request) {
  struct batch batch;
  request = batch_begin(&batch, call, CALL_Request_free, 0, 1, request);
  int result = REAL(call, Request_free)(request);
  return batch_end(&batch, result, let_go, all_if(result, NULL), NULL);
}

#ifdef HAVE_MPI_Request_get_status_all
int wrap_Request_get_status_all(struct call *call, int count, const MPI_Request requests[],
                                int *flag, MPI_Status *statuses) {
  struct batch batch;
  MPI_Request *handles =
      batch_begin(&batch, call, CALL_Request_get_status_all, CALL_POLLS, count, requests);
  int result =
      REAL(call, Request_get_status_all)(count, handles, flag, batch_statuses(&batch, statuses));
  return batch_end(&batch, result, complete, all_if(result, flag), NULL);
}

int wrap_Request_get_status_any(struct call *call, int count, const MPI_Request requests[],
                                int *position, int *flag, MPI_Status *status) {
  struct batch batch;
  MPI_Request *handles =
      batch_begin(&batch, call, CALL_Request_get_status_any, CALL_POLLS, count, requests);
  int result = REAL(call, Request_get_status_any)(count, handles, position, flag,
                                                  batch_statuses(&batch, status));
  return batch_end(&batch, result, complete, all_if(result, flag) && one_if(result, position),
                   position);
}

int wrap_Request_get_status_some(struct call *call, int count, const MPI_Request requests[],
                                 int *done, int positions[], MPI_Status *statuses) {
  struct batch batch;
  MPI_Request *handles =
      batch_begin(&batch, call, CALL_Request_get_status_some, CALL_POLLS, count, requests);
  int result = REAL(call, Request_get_status_some)(count, handles, done, positions,
                                                   batch_statuses(&batch, statuses));
  return batch_end(&batch, result, complete, some_if(result, done), positions);
}
#endif

#ifdef HAVE_MPI_Request_c2f
/* Lets gdb tell which request a Fortran variable holds. */
int wrap_Request_c2f(struct call *call, MPI_Request request) {
  int fortran = REAL(call, Request_c2f)(request);
  if (request != mpi.request_null && !self.locked) {
    state_lock();
    uint32_t index = request_find(&request);
    if (index) {
      request_at(index)->fortran = fortran;
      request_at(index)->has_fortran = true;
    }
    state_unlock();
  }
  return fortran;
}
#endif
