/* The requests that one call is given: looked up before it and marked with `awaited_by`, which
 * tells readers what the thread waits for, and settled after it.
 *
 * Unlike the rest of a wrapper, this works within another MPI call too: a callback may wait for the
 * program's own request, and a missed completion would be a false alarm later.
 */
#ifndef MPIDBG_RECORD_REQUEST_SET_H
#define MPIDBG_RECORD_REQUEST_SET_H

#include "base/memory.h"
#include "calls.h"
#include "mpi/object.h"
#include "record/errors.h"
#include "record/request_end.h"

enum { FEW = 16, ALL = -1 };

struct given {
  uint64_t number; /* tells whether the record is still the same request afterwards */
  struct request_private *request;
};

struct request_set {
  struct call *call;
  unsigned id;
  bool outermost;
  int count;
  MPI_Request *program; /* the program's handles */
  MPI_Request *handles; /* those for MPI: the same array, or a copy without proxies */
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

static inline MPI_Request *make_room(struct request_set *set) {
  size_t each = sizeof(struct given) + sizeof(MPI_Request) + sizeof(MPI_Status);
  set->given = set->few;
  set->own = (struct scratch){0};
  if (LIKELY(set->count <= FEW))
    return set->few_handles;
  struct scratch *scratch = set->outermost ? &self.awaited : &set->own;
  if (!scratch_reserve(scratch, set->count * each))
    return NULL;
  set->given = scratch->data;
  set->spare_statuses = (MPI_Status *)(set->given + set->count);
  return (MPI_Request *)(set->spare_statuses + set->count);
}

/* Out of memory: stop following these requests, and give the program MPI's own handles. */
static RARE void forget(struct request_set *set) {
  for (int i = 0; i < set->count; i++) {
    struct request_private *request = request_find(&set->program[i]);
    if (request)
      request_release(request);
  }
  note_gap(MPIDBG_GAP_REQUESTS);
  set->count = 0;
}

static __attribute__((noinline)) void report_class(const struct mpidbg_request *record) {
  on_class_changed(record->handle, record->object_class, record->site, record->call);
}

/* NULL if there is none. Changes `*handle` to what MPI knows. */
static inline struct mpidbg_request *look_up_one(struct given *given, MPI_Request *handle) {
  MPI_Request given_handle = *handle;
  struct request_private *request = given->request =
      UNLIKELY(*handle == mpi.request_null) ? NULL : request_find(handle);
  if (UNLIKELY(!request)) {
    if (given_handle != mpi.request_null)
      on_unknown_request(given_handle);
    return NULL;
  }
  struct mpidbg_request *record = request->record;
  given->number = record->number;
  if (UNLIKELY(object_has_changed(record->handle, record->object_class)))
    report_class(record);
  return record;
}

static inline void look_up(struct request_set *set) {
  MPI_Request *copy = set->copy = make_room(set);
  if (UNLIKELY(!copy))
    forget(set);
  const MPI_Request *program = set->program;
  struct given *given = set->given;
  uint32_t awaiter = self.index ? self.index : UINT32_MAX;
  uint32_t known = set->count;
  uint32_t traits = 0;
  bool unknown = !copy;
  uint64_t first = 0;
  uint64_t difference = 0;
  for (long i = set->count; copy && i--;) {
    MPI_Request handle = program[i];
    struct mpidbg_request *record = look_up_one(&given[i], &handle);
    difference |= HANDLE_KEY(handle) ^ HANDLE_KEY(program[i]);
    copy[i] = handle;
    if (UNLIKELY(!record)) {
      unknown |= handle != mpi.request_null;
      known--;
      continue;
    }
    first = record->number;
    record->awaited_by = awaiter;
    traits |= given[i].request->traits;
  }
  if (difference) /* there is a proxy among them */
    set->handles = copy;
  set->receives = traits & (CALL_TAKES_ANY_LENGTH | CALL_RECEIVES | CALL_CANCELLED);
  if (set->outermost) {
    set->call->record->request = first;
    set->call->record->request_count = known;
    set->call->record->arguments.unknown_requests = unknown;
  }
}

static inline void request_set_init(struct request_set *set, struct call *call, unsigned id,
                                    int count, const MPI_Request *handles) {
  set->call = call;
  set->id = id;
  set->program = set->handles = (MPI_Request *)handles;
  set->count = handles && !self.locked ? MAX(count, 0) : 0;
  set->own.data = NULL;
  set->spare_statuses = set->few_statuses;
  set->statuses = NULL;
  set->receives = false;
}

/* Returns the handles to pass on. */
static inline MPI_Request *request_set_begin(struct request_set *set, struct call *call,
                                             unsigned id, unsigned traits, int count,
                                             const MPI_Request *handles) {
  request_set_init(set, call, id, count, handles);
  set->outermost = call_enter(call, id, traits);
  if (LIKELY(set->outermost)) {
    look_up(set);
    call_forward(call);
  } else if (set->count) {
    state_lock();
    look_up(set);
    state_unlock();
  }
  return set->handles;
}

/* Returns the statuses to pass on. */
static inline MPI_Status *request_set_statuses(struct request_set *set, MPI_Status *programs) {
  bool ignored = programs == MPI_STATUS_IGNORE;
  if (!ignored && programs != MPI_STATUSES_IGNORE)
    return set->statuses = programs;
  if (set->receives)
    return set->statuses = set->spare_statuses;
  return programs;
}

static inline struct request_private *still_there(const struct given *given) {
  struct request_private *request = given->request;
  return LIKELY(request && request->record->number == given->number) ? request : NULL;
}

/* `nth` counts the requests that the call has dealt with, as its statuses do. */
typedef void request_action(struct request_private *request, const struct request_set *set,
                            int nth);

static inline void complete(struct request_private *request, const struct request_set *set,
                            int nth) {
  request_complete(request, set->outermost ? set->call : NULL,
                   set->statuses ? &set->statuses[nth] : NULL);
}

static RARE void fail(struct request_private *request, const struct request_set *set, int position,
                      int result) {
  bool by_position = set->count == 1 || set->id == CALL_Waitall || set->id == CALL_Testall;
  const MPI_Status *status = by_position && set->statuses ? &set->statuses[position] : NULL;
  int kind = MPI_SUCCESS;
  mpi.Error_class(result, &kind);
  int code = status && kind == MPI_ERR_IN_STATUS ? status->MPI_ERROR : result;
  if (code == MPI_SUCCESS)
    request_complete(request, NULL, status);
  else
    errors_request_failed(request->index, code, status);
}

/* Whether MPI has taken the handle back, which the program then learns too. */
static inline bool is_gone(const struct request_set *set, long position) {
  bool gone = set->handles[position] == mpi.request_null;
  if (LIKELY(gone) && set->handles != set->program)
    set->program[position] = mpi.request_null;
  return gone;
}

/* For one that the call has completed. */
static inline void finish(const struct request_set *set, long position, long nth) {
  bool gone = is_gone(set, position);
  struct request_private *request = still_there(&set->given[position]);
  if (UNLIKELY(!request))
    return;
  request->record->awaited_by = 0;
  if (LIKELY(gone))
    request_finish(request, set->outermost ? set->call : NULL,
                   set->statuses ? &set->statuses[nth] : NULL);
  else
    complete(request, set, (int)nth);
}

/* For all of them, if the call has not completed them all. */
static inline void settle(const struct request_set *set, int result) {
  for (int i = 0; i < set->count; i++) {
    bool gone = is_gone(set, i);
    struct request_private *request = still_there(&set->given[i]);
    if (!request)
      continue;
    request->record->awaited_by = 0;
    if (UNLIKELY(result != MPI_SUCCESS))
      fail(request, set, i, result);
    if (gone)
      request_release(request);
  }
}

/* Applies `action` to `chosen` requests: those at `positions`, or ALL. Returns `result`. */
static inline int request_set_end(struct request_set *set, int result, request_action *action,
                                  int chosen, const int *positions) {
  bool found = chosen || !set->outermost || !(set->call->traits & CALL_POLLS);
  bool changes = set->count && (found || result != MPI_SUCCESS);
  if (LIKELY(changes))
    change_begin();
  else if (set->count)
    state_lock();
  bool completes = action == complete && chosen == ALL;
  for (int i = 0; !completes && i < (chosen == ALL ? set->count : chosen); i++) {
    unsigned position = chosen == ALL ? i : positions[i];
    struct request_private *request =
        position < (unsigned)set->count ? still_there(&set->given[position]) : NULL;
    if (request)
      action(request, set, i);
  }
  for (long i = 0, count = set->count; completes && i < count; i++)
    finish(set, i, i);
  if (!completes)
    settle(set, result);
  if (set->outermost)
    call_leave(set->call, call_outcome(result, found));
  if (LIKELY(changes))
    change_end();
  else if (set->count)
    state_unlock();
  if (UNLIKELY(set->own.data))
    scratch_release(&set->own);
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
