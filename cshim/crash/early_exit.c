#include "crash/early_exit.h"

#include "base/lock.h"
#include "crash/failure_order.h"
#include "mpi/events.h"
#include "record/observation.h"
#include "stack/site.h"

#include <stdlib.h>
#include <unistd.h>

static void note_exit(int status, void *unused) {
  (void)unused;
  if (!recording || self.locked || self.call || header->pid != getpid())
    return;
  bool paused = false;
  on_shim_entered(&paused);
  failure_note_exit(status);
  uint32_t site = site_here((uintptr_t)__builtin_return_address(0));
  struct mpidbg_observation seen = {
      .kind = MPIDBG_OBSERVED_EXIT, .site = site, .details.exit = {status}};
  state_lock();
  observation_report_message(&seen, NULL);
  state_unlock();
  on_shim_left(paused);
}

void early_exit_init(void) { on_exit(note_exit, NULL); }
