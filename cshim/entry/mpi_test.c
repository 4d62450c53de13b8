/* The wrappers of MPI_Test and its kin, which a loop may call after each step of its work. */
#include "record/request_set.h"

static FAST_WRAPPER void begin_first_poll(struct batch *batch, struct call *call, unsigned id,
                                          int count, const MPI_Request *handles) {
  batch_begin(batch, call, id, CALL_POLLS, count, handles);
  if (batch->outermost && self.polled.data) /* it is of an earlier loop */
    ((struct batch *)self.polled.data)->call = NULL;
}

static FAST_WRAPPER void look_up_anew(struct batch *batch, struct call *call, unsigned id,
                                      int count, const MPI_Request *handles) {
  batch_init(batch, call, id, count, handles);
  batch->outermost = true;
  state_lock();
  look_up(batch);
  state_unlock();
}

/* What look_up() would do, if it would find the same as last time. */
static inline bool mark_again(struct batch *batch, const struct call *call, int count,
                              const MPI_Request *handles) {
  /* With a stand-in, the copy has a handle that is another request's too. */
  if (batch->call != call || batch->handles != handles || batch->count != count)
    return false;
  for (int i = 0; i < count; i++) {
    struct mpidbg_request *request = request_at(batch->given[i].request);
    if (UNLIKELY(handles[i] != batch->copy[i]))
      return false;
    if (!batch->given[i].request)
      continue;
    if (UNLIKELY(request->number != batch->given[i].number ||
                 object_has_changed(request->handle, request->object_class)))
      return false;
    request->awaited_by = self.index;
  }
  return true;
}

/* batch_begin() for a poll. A loop of them keeps its batch from turn to turn, in place of `own`. */
static inline struct batch *poll_begin(struct batch *own, struct call *call, unsigned id, int count,
                                       const MPI_Request *handles) {
  if (!call_repeats_poll(call, id) || !scratch_reserve(&self.polled, sizeof *own)) {
    begin_first_poll(own, call, id, count, handles);
    return own;
  }
  call_repeat_poll(call);
  if (!mark_again(self.polled.data, call, count, handles))
    look_up_anew(self.polled.data, call, id, count, handles);
  return self.polled.data;
}

static FAST_WRAPPER int end_last_poll(struct batch *batch, int result, int chosen,
                                      const int *positions) {
  return batch_end(batch, result, complete, chosen, positions);
}

/* batch_end() for a poll. One that found nothing has changed no request. */
static inline int poll_end(struct batch *batch, int result, int chosen, const int *positions) {
  if (result || chosen || !batch->outermost)
    return end_last_poll(batch, result, chosen, positions);
  for (int i = 0, count = batch->count; i < count; i++)
    if (still_there(batch, i))
      request_at(batch->given[i].request)->awaited_by = 0;
  call_leave(batch->call, MPIDBG_CALL_EMPTY);
  return result;
}

FAST_WRAPPER int wrap_Test(struct call *call, MPI_Request *request, int *flag, MPI_Status *status) {
  struct batch own;
  struct batch *batch = poll_begin(&own, call, CALL_Test, 1, request);
  int result = REAL(call, Test)(batch->handles, flag, batch_statuses(batch, status));
  return poll_end(batch, result, all_if(result, flag), NULL);
}

FAST_WRAPPER int wrap_Testall(struct call *call, int count, MPI_Request requests[], int *flag,
                              MPI_Status *statuses) {
  struct batch own;
  struct batch *batch = poll_begin(&own, call, CALL_Testall, count, requests);
  int result = REAL(call, Testall)(count, batch->handles, flag, batch_statuses(batch, statuses));
  return poll_end(batch, result, all_if(result, flag), NULL);
}

FAST_WRAPPER int wrap_Testany(struct call *call, int count, MPI_Request requests[], int *position,
                              int *flag, MPI_Status *status) {
  struct batch own;
  struct batch *batch = poll_begin(&own, call, CALL_Testany, count, requests);
  int result =
      REAL(call, Testany)(count, batch->handles, position, flag, batch_statuses(batch, status));
  return poll_end(batch, result, all_if(result, flag) && one_if(result, position), position);
}

FAST_WRAPPER int wrap_Testsome(struct call *call, int count, MPI_Request requests[], int *done,
                               int positions[], MPI_Status *statuses) {
  struct batch own;
  struct batch *batch = poll_begin(&own, call, CALL_Testsome, count, requests);
  int result =
      REAL(call, Testsome)(count, batch->handles, done, positions, batch_statuses(batch, statuses));
  return poll_end(batch, result, some_if(result, done), positions);
}
