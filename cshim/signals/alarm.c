#include "signals/alarm.h"

#include "base/process.h"
#include "base/state_file.h"

#include <sys/time.h>
#include <time.h>

void alarm_publish(void) {
  struct itimerval timer;
  struct timespec now;
  if (!recording || process_is_vfork_child())
    return;
  /* A handler that sets the next alarm on top of a waiting call has had its chance to end it. */
  if (self.call && header->phase != MPIDBG_PHASE_STARTING)
    return;
  if (getitimer(ITIMER_REAL, &timer) != 0 || clock_gettime(CLOCK_MONOTONIC, &now) != 0)
    return;
  header->alarm_due = timerisset(&timer.it_value) ? now.tv_sec + timer.it_value.tv_sec + 2 : 0;
}
