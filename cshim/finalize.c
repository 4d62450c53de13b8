#include "finalize.h"

#include "calls.h"
#include "checks.h"
#include "crash.h"
#include "errors.h"
#include "redzone.h"
#include "standin.h"
#include "watch.h"

static struct call *finalizing;

static void begin_finalize(struct call *call) {
  finalizing = NULL;
  standins_free_idle();
  errors_deinit();
  call_reenter(call);
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So from here on, no
 * callback of the program's runs, and the rank will never communicate again. */
static int after_callbacks(MPI_Comm comm, int key, void *value, void *extra) {
  (void)comm, (void)key, (void)value, (void)extra;
  if (finalizing && !self.call)
    begin_finalize(finalizing);
  return MPI_SUCCESS;
}

static int never_copy(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *copied) {
  (void)comm, (void)key, (void)extra, (void)value, (void)copy;
  *copied = false;
  return MPI_SUCCESS;
}

void finalize_follow_callbacks(void) {
  int key = MPI_KEYVAL_INVALID;
  mpi.Comm_create_keyval(never_copy, after_callbacks, &key, NULL);
  mpi.Comm_set_attr(mpi.comm_self, key, NULL);
  mpi.Comm_free_keyval(&key);
}

int wrap_Finalize(struct call *call) {
  crash_if_handling();
  redzones_check();
  bool outermost = !finalizing && call_enter(call, CALL_Finalize, 0);
  if (outermost) {
    if (level >= MPIDBG_LEVEL_CHECK)
      check_finalize(call);
    call_forward(call);
    call_suspend(call);
    finalizing = call;
  }
  watch_stop();
  int result = REAL(call, Finalize)();
  if (outermost && self.call == call)
    call_leave(call, call_outcome(result, true));
  if (result == MPI_SUCCESS) {
    header->phase = MPIDBG_PHASE_FINALIZED;
    recording = false;
  }
  return result;
}
