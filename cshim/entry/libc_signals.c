/* The program's calls that set signal actions, masks, stacks and alarms. */
#include "base/next_symbol.h"
#include "entry/libc_versions.h"
#include "signals/actions.h"
#include "signals/alarm.h"
#include "signals/alternate_stack.h"
#include "signals/masks.h"

#include <errno.h>
#include <sys/time.h>

FIND_NEXT(pthread_sigmask)
FIND_NEXT(sigprocmask)

EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *old) {
  return actions_change(number, wanted, old);
}

EXPORT int sigprocmask(int how, const sigset_t *wanted, sigset_t *old) {
  return masks_change(NEXT(sigprocmask), how, wanted, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *wanted, sigset_t *old) {
  return masks_change(NEXT(pthread_sigmask), how, wanted, old);
}

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old) { return altstack_change(wanted, old); }

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *wanted,
                     struct itimerval *old) {
  int result = (int)syscall(SYS_setitimer, which, wanted, old);
  if (result == 0 && which == ITIMER_REAL)
    alarm_publish();
  return result;
}

/* libc's own versions of the rest would go past the wrappers above. sigset() and ssignal() are left
 * to it, since they are obsolete, and likely as names of the program's. */

EXPORT_AS(mpidbg_alarm, alarm, FIRST_GLIBC);
EXPORT unsigned mpidbg_alarm(unsigned seconds) {
  enum { HALF_A_SECOND = 500000 };
  struct itimerval old = {0};
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = seconds}, &old);
  /* As the kernel rounds it: an alarm that was still to come never shows as 0. */
  struct timeval left = old.it_value;
  return left.tv_sec + (left.tv_usec >= HALF_A_SECOND || (!left.tv_sec && left.tv_usec));
}

static sigset_t interrupting; /* whose handlers, if signal() sets them, restart no system call */

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
  struct sigaction wanted = {.sa_handler = handler, .sa_flags = flags};
  struct sigaction old;
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  if (!(flags & SA_NODEFER))
    sigaddset(&wanted.sa_mask, number);
  return sigaction(number, &wanted, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORT_AS(bsd_signal, signal, FIRST_GLIBC);
EXPORT sighandler_t bsd_signal(int number, sighandler_t handler) {
  return set_handler(number, handler, sigismember(&interrupting, number) ? 0 : SA_RESTART);
}

/* What signal() means in strict C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return set_handler(number, handler, (int)SA_RESETHAND | SA_NODEFER);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler) {
  return __sysv_signal(number, handler);
}

EXPORT int sigignore(int number) {
  return sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

EXPORT int siginterrupt(int number, int interrupts) {
  struct sigaction action;
  if (sigaction(number, NULL, &action) != 0)
    return -1;
  (interrupts ? sigaddset : sigdelset)(&interrupting, number);
  action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return sigaction(number, &action, NULL);
}
