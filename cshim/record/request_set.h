/* The requests that one call is given: looked up and marked before it, and settled after it.
 *
 * Unlike the rest of a wrapper, this works within another MPI call too: a callback may wait for the
 * program's own request, and a missed completion would be a false alarm later.
 */
#ifndef MPIDBG_RECORD_REQUEST_SET_H
#define MPIDBG_RECORD_REQUEST_SET_H

#include "base/memory.h"
#include "calls.h"
#include "ompi/object.h"
#include "record/request.h"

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
  MPI_Request *copy;
  struct given *given;
  MPI_Status *statuses;
  MPI_Status *spare_statuses; /* for when the program ignores them */
  bool receives;
  struct scratch own;
  struct given few[FEW];
  MPI_Status few_statuses[FEW];
  MPI_Request few_handles[FEW];
};

static inline MPI_Request *make_room(struct batch *batch) {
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
  MPI_Request *copy = batch->copy = make_room(batch);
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
  batch->receives = traits & (CALL_TAKES_ANY_LENGTH | CALL_RECEIVES | CALL_CANCELLED);
  if (batch->outermost) {
    batch->call->record->request = first;
    batch->call->record->request_count = known;
    batch->call->record->arguments.unknown_requests = unknown;
  }
}

static inline void batch_init(struct batch *batch, struct call *call, unsigned id, int count,
                              const MPI_Request *handles) {
  batch->call = call;
  batch->id = id;
  batch->program = batch->handles = (MPI_Request *)handles;
  batch->count = handles && !self.locked ? MAX(count, 0) : 0;
  batch->own.data = NULL;
  batch->spare_statuses = batch->few_statuses;
  batch->statuses = NULL;
  batch->receives = false;
}

/* Returns the handles to pass on. */
static inline MPI_Request *batch_begin(struct batch *batch, struct call *call, unsigned id,
                                       unsigned traits, int count, const MPI_Request *handles) {
  batch_init(batch, call, id, count, handles);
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

static inline uint32_t still_there(const struct batch *batch, int position) {
  const struct given *given = &batch->given[position];
  return given->request && request_at(given->request)->number == given->number ? given->request : 0;
}

/* `nth` counts the requests that the call has dealt with, as its statuses do. */
typedef void request_action(uint32_t index, const struct batch *batch, int nth);

static inline void complete(uint32_t index, const struct batch *batch, int nth) {
  request_complete(index, batch->outermost ? batch->call : NULL,
                   batch->statuses ? &batch->statuses[nth] : NULL);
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
  bool found = chosen || !batch->outermost || !(batch->call->traits & CALL_POLLS);
  bool changes = batch->count && (found || result != MPI_SUCCESS);
  if (LIKELY(changes))
    change_begin();
  else if (batch->count)
    state_lock();
  bool completes = action == complete && chosen == ALL;
  for (int i = 0; !completes && i < (chosen == ALL ? batch->count : chosen); i++) {
    unsigned position = chosen == ALL ? i : positions[i];
    uint32_t index = position < (unsigned)batch->count ? still_there(batch, (int)position) : 0;
    if (index)
      action(index, batch, i);
  }
  settle(batch, result, completes);
  if (batch->outermost)
    call_leave(batch->call, call_outcome(result, found));
  if (LIKELY(changes))
    change_end();
  else if (batch->count)
    state_unlock();
  if (UNLIKELY(batch->own.data))
    scratch_release(&batch->own);
  return result;
}

static inline int all_if(int result, const int *flag) {
  return result == MPI_SUCCESS && (!flag || *flag) ? ALL : 0;
}

static inline int one_if(int result, const int *position) {
  return result == MPI_SUCCESS && *position != MPI_UNDEFINED;
}

static inline int some_if(int result, const int *count) {
  return result == MPI_SUCCESS && *count != MPI_UNDEFINED ? *count : 0;
}

#endif
