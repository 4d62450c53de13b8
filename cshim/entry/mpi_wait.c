/* The wrappers of the calls that take requests, but for those in entry/mpi_test.c. */
#include "check/outputs.h"
#include "record/doubts.h"
#include "record/handles.h"
#include "record/message_counts.h"
#include "record/request_post.h"
#include "record/request_set.h"
#include "wrappers.h"

/* By another tool, which has the program's call under its other name. */
static bool is_passed_on(const struct request_set *set) {
  return self.call && self.call->record->call == set->id;
}

static void start(struct request_private *request, const struct request_set *set, int nth) {
  (void)nth;
  struct mpidbg_request *record = request->record;
  record->awaited_by = 0;
  if (!set->outermost && record->state == MPIDBG_REQUEST_INACTIVE &&
      request->traits & (CALL_SENDS | CALL_RECEIVES) && !is_passed_on(set))
    doubt_comm(id_index(record->arguments.comm), MPIDBG_COUNTER_DOUBTED_MESSAGES,
               MPIDBG_CAUSE_CALLBACK);
  if (!set->outermost || record->state != MPIDBG_REQUEST_INACTIVE)
    return;
  request_start(request, set->call);
  on_request_restarted(set->call, request);
  if (request->traits & CALL_SENDS)
    counts_add_send(&record->arguments, record->start_site, record->call, &request->counter);
}

static void cancel(struct request_private *request, const struct request_set *set, int nth) {
  (void)set, (void)nth;
  request->record->flags |= MPIDBG_REQUEST_CANCELLED;
  if (request->traits & CALL_SENDS)
    request->traits |= CALL_CANCELLED;
}

static void let_go(struct request_private *request, const struct request_set *set, int nth) {
  (void)set, (void)nth;
  if (request->record->state == MPIDBG_REQUEST_ACTIVE)
    request_lose_end(request, MPIDBG_CAUSE_FREED);
}

HOT_WRAPPER WRAPPER(Wait, request, status) {
  struct request_set set;
  request = request_set_begin(&set, call, CALL_Wait, 0, 1, request);
  int result = REAL(call, Wait)(request, request_set_statuses(&set, status));
  return request_set_end(&set, result, complete, all_if(result, NULL), NULL);
}

FAST_WRAPPER WRAPPER(Waitall, count, requests, statuses) {
  struct request_set set;
  MPI_Request *handles = request_set_begin(&set, call, CALL_Waitall, 0, count, requests);
  OUTPUTS_CHECK(call, set.outermost, Waitall, count, (uintptr_t)requests, (uintptr_t)statuses);
  int result = REAL(call, Waitall)(count, handles, request_set_statuses(&set, statuses));
  return request_set_end(&set, result, complete, all_if(result, NULL), NULL);
}

WRAPPER(Request_get_status, request, flag, status) {
  struct request_set set;
  MPI_Request *handle =
      request_set_begin(&set, call, CALL_Request_get_status, CALL_POLLS, 1, &request);
  int result = REAL(call, Request_get_status)(*handle, flag, request_set_statuses(&set, status));
  return request_set_end(&set, result, complete, all_if(result, flag), NULL);
}

FAST_WRAPPER WRAPPER(Start, request) {
  struct request_set set;
  int result = REAL(call, Start)(request_set_begin(&set, call, CALL_Start, 0, 1, request));
  return request_set_end(&set, result, start, all_if(result, NULL), NULL);
}

FAST_WRAPPER WRAPPER(Startall, count, requests) {
  struct request_set set;
  MPI_Request *handles = request_set_begin(&set, call, CALL_Startall, 0, count, requests);
  OUTPUTS_CHECK(call, set.outermost, Startall, count, (uintptr_t)requests);
  int result = REAL(call, Startall)(count, handles);
  return request_set_end(&set, result, start, all_if(result, NULL), NULL);
}

WRAPPER(Cancel, request) {
  struct request_set set;
  int result = REAL(call, Cancel)(request_set_begin(&set, call, CALL_Cancel, 0, 1, request));
  return request_set_end(&set, result, cancel, all_if(result, NULL), NULL);
}

WRAPPER(Request_free, request) {
  struct request_set set;
  struct invocation invocation = {call, &(uintptr_t){(uintptr_t)request}, .id = CALL_Request_free};
  request = request_set_begin(&set, call, CALL_Request_free, 0, 1, request);
  if (set.outermost) {
    state_lock();
    invocation_check(&invocation);
    state_unlock();
  } else {
    handles_enter_nested(&invocation);
  }
  int result = REAL(call, Request_free)(request);
  handles_leave(&invocation, result);
  return request_set_end(&set, result, let_go, all_if(result, NULL), NULL);
}

#ifdef HAVE_MPI_Request_get_status_all
WRAPPER(Request_get_status_all, count, requests, flag, statuses) {
  struct request_set set;
  MPI_Request *handles =
      request_set_begin(&set, call, CALL_Request_get_status_all, CALL_POLLS, count, requests);
  OUTPUTS_CHECK(call, set.outermost, Request_get_status_all, count, (uintptr_t)requests,
                (uintptr_t)flag, (uintptr_t)statuses);
  int result = REAL(call, Request_get_status_all)(count, handles, flag,
                                                  request_set_statuses(&set, statuses));
  return request_set_end(&set, result, complete, all_if(result, flag), NULL);
}

WRAPPER(Request_get_status_any, count, requests, position, flag, status) {
  struct request_set set;
  MPI_Request *handles =
      request_set_begin(&set, call, CALL_Request_get_status_any, CALL_POLLS, count, requests);
  OUTPUTS_CHECK(call, set.outermost, Request_get_status_any, count, (uintptr_t)requests,
                (uintptr_t)position, (uintptr_t)flag, (uintptr_t)status);
  int result = REAL(call, Request_get_status_any)(count, handles, position, flag,
                                                  request_set_statuses(&set, status));
  return request_set_end(&set, result, complete, all_if(result, flag) && one_if(result, position),
                         position);
}

WRAPPER(Request_get_status_some, count, requests, done, positions, statuses) {
  struct request_set set;
  MPI_Request *handles =
      request_set_begin(&set, call, CALL_Request_get_status_some, CALL_POLLS, count, requests);
  OUTPUTS_CHECK(call, set.outermost, Request_get_status_some, count, (uintptr_t)requests,
                (uintptr_t)done, (uintptr_t)positions, (uintptr_t)statuses);
  int result = REAL(call, Request_get_status_some)(count, handles, done, positions,
                                                   request_set_statuses(&set, statuses));
  return request_set_end(&set, result, complete, some_if(result, done), positions);
}
#endif

#ifdef HAVE_MPI_Request_c2f
/* Lets gdb tell which request a Fortran variable holds. */
WRAPPER(Request_c2f, request) {
  int fortran = REAL(call, Request_c2f)(request);
  if (request != mpi.request_null && !self.locked) {
    state_lock();
    const struct request_private *known = request_find(&request);
    if (known) {
      known->record->fortran = fortran;
      known->record->has_fortran = true;
    }
    state_unlock();
  }
  return fortran;
}
#endif
