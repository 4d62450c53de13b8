#include "entry/mpi_endings.h"

#include "base/container.h"
#include "calls.h"
#include "crash/hold.h"
#include "mpi/bypassed_calls.h"
#include "record/errors.h"
#include "record/observation.h"
#include "stack/site.h"
#include "stack/unwind.h"
#include "watch/debugger.h"
#include "watch/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool has_reason; /* for which MPI will now end the process */

static struct mpidbg_observation begin_fatal_error(void *pc) {
  struct call here;
  has_reason = true;
  if (watch_is_on())
    watch_pause();
  if (self.call && call_is_nested(&here))
    return observation_of_call(MPIDBG_OBSERVED_FATAL_ERROR, self.call, MPIDBG_ROLE_RECV);
  return (struct mpidbg_observation){.kind = MPIDBG_OBSERVED_FATAL_ERROR,
                                     .site = site_here((uintptr_t)pc)};
}

void ending_note_fatal(int code, void *pc) {
  static THREAD_LOCAL bool noting;
  if (!recording || self.locked || noting)
    return;
  noting = true; /* for good, since the job ends here */
  errors_report(begin_fatal_error(pc), code);
  container_wait_for_reader();
  debugger_hold_abort();
  if (errors_is_truncation(code)) /* the ranks disagree about a count */
    debugger_hold_leaving();
}

void ending_note_own_abort(int status, const char *words, void *pc) {
  if (has_reason || (mpi_is_bypassed && !self.call)) /* which may be an MPI_Abort that we missed */
    return;
  struct mpidbg_observation seen = begin_fatal_error(pc);
  seen.details.fatal_error = (struct mpidbg_mpi_error){.code = status, .is_own_abort = true};
  state_lock();
  observation_report_message(&seen, words);
  state_unlock();
  container_wait_for_reader();
  debugger_hold_abort();
}

static bool is_leaving_early(void) {
  return recording && header->phase == MPIDBG_PHASE_RUNNING && header->pid == getpid() &&
         !self.call && !self.locked && !self.is_mpi_thread && !hold_has_begun();
}

static void hold_early_exit(int status, void *unused) {
  (void)status, (void)unused;
  if (!is_leaving_early() || stack_has_signal(NULL))
    return;
  fcloseall(); /* as exit() is about to: the launcher may end us while we wait */
  hold_at_exit(debugger_hold_leaving);
}

/* A handler from here runs after all destructors, any of which may still call MPI_Finalize. */
__attribute__((destructor)) static void hold_after_destructors(void) {
  if (is_leaving_early())
    on_exit(hold_early_exit, NULL);
}

void ending_note_abort(const struct call *call, int code) {
  struct mpidbg_observation seen =
      observation_of_call(MPIDBG_OBSERVED_ABORT, call, MPIDBG_ROLE_SEND);
  seen.details.abort.code = code;
  has_reason = true;
  observation_report(&seen);
  container_wait_for_reader();
}

void ending_note_nested_abort(const struct call *call, int code) {
  /* Another tool passes the program's call on under its other name. */
  if (self.locked || !self.call || !call_is_nested(call) || self.call->record->call == CALL_Abort)
    return;
  struct mpidbg_observation seen = {.kind = MPIDBG_OBSERVED_ABORT, .site = site_here(call->pc)};
  seen.details.abort.code = code;
  has_reason = true;
  state_lock();
  observation_report(&seen);
  state_unlock();
  debugger_hold_abort();
}

uint32_t ending_begin_late_call(unsigned id, uintptr_t pc) {
  if (!mpidbg_state || header->phase != MPIDBG_PHASE_FINALIZED || watch_is_forked() || self.locked)
    return 0;
  struct mpidbg_observation seen = {.kind = MPIDBG_OBSERVED_LATE_CALL, .site = site_here(pc)};
  seen.posted.call = id;
  state_lock();
  uint32_t index = observation_report(&seen);
  state_unlock();
  return index;
}

void ending_end_late_call(uint32_t seen) {
  if (!seen)
    return;
  state_lock();
  observation_withdraw(seen);
  state_unlock();
}
