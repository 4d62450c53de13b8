#include "entry/mpi_finalize.h"
#include "base/container.h"

#include "crash/crash.h"
#include "entry/mpi_fatal_errors.h"
#include "heap/redzone.h"
#include "mpi/events.h"
#include "mpi/session.h"
#include "record/handles.h"
#include "record/proxy_request.h"
#include "trace/setup.h"
#include "watch/watch.h"
#include "wrappers.h"

#include <unistd.h>

static struct call *finalizing;

static void begin_finalize(struct call *call) {
  finalizing = NULL;
  proxies_free_idle();
  if (session_count())
    return; /* the rank goes on in those */
  fatal_deinit();
  call_reenter(call);
  state_lock();
  on_finalize_begun(call);
  state_unlock();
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

static void stop_running(void) {
  handles_finish();
  steering_finish();
  header->phase = MPIDBG_PHASE_FINALIZED;
  recording = false;
  container_wait_for_reader();
}

WRAPPER(Finalize) {
  crash_if_handling();
  redzones_check();
  bool outermost = !finalizing && call_enter(call, CALL_Finalize, 0);
  if (outermost) {
    on_finalize(call);
    call_forward(call);
    if (session_count())
      proxies_free_idle(); /* MPICH puts the callbacks off until the last session ends */
    call_suspend(call);
    finalizing = call;
  }
  if (!session_count())
    watch_stop();
  int result = REAL(call, Finalize)();
  if (outermost)
    finalizing = NULL;
  if (outermost && self.call == call)
    call_leave(call, call_outcome(result, true));
  if (result == MPI_SUCCESS) {
    session_close_world();
    if (!session_count())
      stop_running();
  }
  return result;
}

#ifdef HAVE_MPI_Session_init
WRAPPER(Session_finalize, session) {
  if (!session || !call_enter(call, CALL_Session_finalize, 0))
    return REAL(call, Session_finalize)(session);
  call_forward(call);
  session_close(*session);
  bool is_last = !session_count() && !session_has_world();
  if (is_last) {
    fatal_deinit();
    watch_stop();
  } else {
    call_leave(call, MPIDBG_CALL_RETURNED); /* a rank that is seen in this call has left for good */
  }
  int result = REAL(call, Session_finalize)(session);
  if (is_last) {
    call_leave(call, call_outcome(result, true));
    stop_running();
  }
  return result;
}
#endif

/* A library that leaves its session open does not make the program's end an early one. */
__attribute__((destructor)) static void end_with_open_sessions(void) {
  if (recording && session_world_is_over() && header->pid == getpid())
    header->phase = MPIDBG_PHASE_FINALIZED;
}
