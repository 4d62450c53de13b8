#include "signals/wakeups.h"

#include "base/state_file.h"
#include "signals/dispatcher.h"

#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static bool has_state(void) { return recording && signals_belong_to_us(); }

void wakeups_note_handler(int number) {
  struct sigaction action;
  if (!has_state() || number > MPIDBG_SIGNALS || sigaction(number, NULL, &action) != 0)
    return;
  uint64_t handler = (uintptr_t)action.sa_handler;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
    handler = signals_reach_us(number) ? MPIDBG_HANDLER_OURS : 0;
  header->signal_handlers[number - 1] = handler;
}

static void note_alarm(void) {
  struct itimerval timer;
  struct timespec now;
  /* A handler that sets the next alarm on top of a waiting call has had its chance to end it. */
  if (!has_state() || (self.call && header->phase != MPIDBG_PHASE_STARTING))
    return;
  if (getitimer(ITIMER_REAL, &timer) != 0 || clock_gettime(CLOCK_MONOTONIC, &now) != 0)
    return;
  header->alarm_due = timerisset(&timer.it_value) ? now.tv_sec + timer.it_value.tv_sec + 2 : 0;
}

void wakeups_note_all(void) {
  for (int number = 1; number <= MPIDBG_SIGNALS; number++)
    wakeups_note_handler(number);
  note_alarm();
}

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *wanted,
                     struct itimerval *old) {
  int result = (int)syscall(SYS_setitimer, which, wanted, old);
  if (result == 0 && which == ITIMER_REAL)
    note_alarm();
  return result;
}

/* Only for calls that were linked against libc's, as a library may have a variable of that name. */
#if defined(__x86_64__)
__asm__(".symver mpidbg_alarm, alarm@GLIBC_2.2.5");
#else
__asm__(".symver mpidbg_alarm, alarm@GLIBC_2.17");
#endif

EXPORT unsigned mpidbg_alarm(unsigned seconds) {
  enum { HALF_A_SECOND = 500000 };
  struct itimerval old = {0};
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = seconds}, &old);
  /* As the kernel rounds it: an alarm that was still to come never shows as 0. */
  struct timeval left = old.it_value;
  return left.tv_sec + (left.tv_usec >= HALF_A_SECOND || (!left.tv_sec && left.tv_usec));
}
