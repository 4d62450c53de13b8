/* The wrappers of MPI_Test and its kin, which a loop may call after each step of its work. */
#include "record/request_set.h"
#include "wrappers.h"

static FAST_WRAPPER void begin_first_poll(struct request_set *set, struct call *call, unsigned id,
                                          int count, const MPI_Request *handles) {
  request_set_begin(set, call, id, CALL_POLLS, count, handles);
  if (set->outermost && self.polled.data) /* it is of an earlier loop */
    ((struct request_set *)self.polled.data)->call = NULL;
}

static FAST_WRAPPER void look_up_anew(struct request_set *set, struct call *call, unsigned id,
                                      int count, const MPI_Request *handles) {
  request_set_init(set, call, id, count, handles);
  set->outermost = true;
  state_lock();
  look_up(set);
  state_unlock();
}

/* What look_up() would do, if it would find the same as last time. */
static inline bool mark_again(struct request_set *set, const struct call *call, int count,
                              const MPI_Request *handles) {
  /* With a proxy, the copy has a handle that is another request's too. */
  if (set->call != call || set->handles != handles || set->count != count)
    return false;
  for (int i = 0; i < count; i++) {
    struct mpidbg_request *request = request_at(set->given[i].request);
    if (UNLIKELY(handles[i] != set->copy[i]))
      return false;
    if (!set->given[i].request)
      continue;
    if (UNLIKELY(request->number != set->given[i].number ||
                 object_has_changed(request->handle, request->object_class)))
      return false;
    request->awaited_by = self.index;
  }
  return true;
}

/* request_set_begin() for a poll. A loop of them keeps its set from turn to turn, in place of
 * `own`. */
static inline struct request_set *poll_begin(struct request_set *own, struct call *call,
                                             unsigned id, int count, const MPI_Request *handles) {
  if (!call_repeats_poll(call, id) || !scratch_reserve(&self.polled, sizeof *own)) {
    begin_first_poll(own, call, id, count, handles);
    return own;
  }
  call_repeat_poll(call);
  if (!mark_again(self.polled.data, call, count, handles))
    look_up_anew(self.polled.data, call, id, count, handles);
  return self.polled.data;
}

static FAST_WRAPPER int end_last_poll(struct request_set *set, int result, int chosen,
                                      const int *positions) {
  return request_set_end(set, result, complete, chosen, positions);
}

/* request_set_end() for a poll. One that found nothing has changed no request. */
static inline int poll_end(struct request_set *set, int result, int chosen, const int *positions) {
  if (result || chosen || !set->outermost)
    return end_last_poll(set, result, chosen, positions);
  for (int i = 0, count = set->count; i < count; i++)
    if (still_there(set, i))
      request_at(set->given[i].request)->awaited_by = 0;
  call_leave(set->call, MPIDBG_CALL_EMPTY);
  return result;
}

FAST_WRAPPER int wrap_Test(struct call *call, MPI_Request *request, int *flag, MPI_Status *status) {
  struct request_set own;
  struct request_set *set = poll_begin(&own, call, CALL_Test, 1, request);
  int result = REAL(call, Test)(set->handles, flag, request_set_statuses(set, status));
  return poll_end(set, result, all_if(result, flag), NULL);
}

FAST_WRAPPER int wrap_Testall(struct call *call, int count, MPI_Request requests[], int *flag,
                              MPI_Status *statuses) {
  struct request_set own;
  struct request_set *set = poll_begin(&own, call, CALL_Testall, count, requests);
  int result = REAL(call, Testall)(count, set->handles, flag, request_set_statuses(set, statuses));
  return poll_end(set, result, all_if(result, flag), NULL);
}

FAST_WRAPPER int wrap_Testany(struct call *call, int count, MPI_Request requests[], int *position,
                              int *flag, MPI_Status *status) {
  struct request_set own;
  struct request_set *set = poll_begin(&own, call, CALL_Testany, count, requests);
  int result =
      REAL(call, Testany)(count, set->handles, position, flag, request_set_statuses(set, status));
  return poll_end(set, result, all_if(result, flag) && one_if(result, position), position);
}

FAST_WRAPPER int wrap_Testsome(struct call *call, int count, MPI_Request requests[], int *done,
                               int positions[], MPI_Status *statuses) {
  struct request_set own;
  struct request_set *set = poll_begin(&own, call, CALL_Testsome, count, requests);
  int result = REAL(call, Testsome)(count, set->handles, done, positions,
                                    request_set_statuses(set, statuses));
  return poll_end(set, result, some_if(result, done), positions);
}
