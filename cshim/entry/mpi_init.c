/* The wrappers of the calls that open MPI. */
#include "comms/comm.h"
#include "crash/crash.h"
#include "crash/early_exit.h"
#include "crash/python_exception.h"
#include "entry/mpi_fatal_errors.h"
#include "entry/mpi_finalize.h"
#include "entry/mpi_own_aborts.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "mpi/session.h"
#include "ompi/segments.h"
#include "signals/actions.h"
#include "signals/alarm.h"
#include "trace/setup.h"
#include "types/datatype.h"
#include "wrappers.h"

static void note_place(void) {
  MPI_Group world = session_world_group();
  if (world == mpi.group_null)
    return;
  mpi.Group_rank(world, &header->rank);
  mpi.Group_size(world, &header->size);
  mpi.Group_free(&world);
}

/* For the first of MPI_Init and the sessions. */
static void start_running(void) {
  static bool has_run;
  if (header->phase != MPIDBG_PHASE_STARTING)
    return;
  note_place();
  datatypes_add_predefined();
  regions_refresh();
  fatal_init();
  bool is_first = !has_run;
  if (is_first) {
    early_exit_init();
    own_aborts_init();
    python_exception_init();
  }
  has_run = true;
  segments_note();
  crash_observe(CRASH_SIGNALS | ENDING_SIGNALS);
  actions_publish_all();
  alarm_publish();
  header->phase = MPIDBG_PHASE_RUNNING;
  if (is_first)
    steering_start();
}

static bool is_init(const struct call *call) {
  return call->record->call == CALL_Init || call->record->call == CALL_Init_thread;
}

/* Under another tool, that is when it has passed the call on. So what the tool does after that,
 * such as making a communicator of its own, is recorded like the program's own calls. */
static int finish_init(int result, int required) {
  struct call *outermost = self.locked ? NULL : self.call;
  if (!outermost || !is_init(outermost))
    return result;
  if (result == MPI_SUCCESS && !session_has_world()) {
    on_mpi_opened(outermost, required, session_open_world());
    start_running();
    comms_add_predefined();
    fatal_adopt_predefined();
    finalize_follow_callbacks();
  }
  call_leave(outermost, call_outcome(result, true));
  return result;
}

WRAPPER(Init, argc, argv) {
  if (call_enter(call, CALL_Init, 0))
    call_forward(call);
  return finish_init(REAL(call, Init)(argc, argv), MPI_THREAD_SINGLE);
}

WRAPPER(Init_thread, argc, argv, required, provided) {
  if (call_enter(call, CALL_Init_thread, 0))
    call_forward(call);
  return finish_init(REAL(call, Init_thread)(argc, argv, required, provided), required);
}

#ifdef HAVE_MPI_Session_init
WRAPPER(Session_init, info, handler, session) {
  if (!call_enter(call, CALL_Session_init, 0))
    return REAL(call, Session_init)(info, handler, session);
  call_forward(call);
  int result = REAL(call, Session_init)(info, handler, session);
  if (result == MPI_SUCCESS) {
    on_mpi_opened(call, MPI_THREAD_SINGLE, session_open(*session));
    start_running();
  }
  call_leave(call, call_outcome(result, true));
  return result;
}
#endif
