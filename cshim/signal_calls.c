/* The older ways to set a signal's handler. libc's own versions would go past our sigaction(). */
#include "signals.h"

#include <errno.h>

/* They are defined here, not called. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static sigset_t interrupting; /* whose handlers, if signal() sets them, restart no system call */

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
  struct sigaction wanted = {.sa_handler = handler, .sa_flags = flags};
  struct sigaction old;
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  return sigaction(number, &wanted, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  return set_handler(number, handler, sigismember(&interrupting, number) ? 0 : SA_RESTART);
}

EXPORT sighandler_t bsd_signal(int number, sighandler_t handler) { return signal(number, handler); }

EXPORT sighandler_t ssignal(int number, sighandler_t handler) { return signal(number, handler); }

/* What signal() means in strict C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return set_handler(number, handler, (int)SA_RESETHAND | SA_NODEFER);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler) {
  return __sysv_signal(number, handler);
}

EXPORT int sigignore(int number) { return set_handler(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0; }

EXPORT sighandler_t sigset(int number, sighandler_t handler) {
  struct sigaction old;
  sigset_t alone, blocked;
  sigemptyset(&alone);
  bool holds = handler == SIG_HOLD;
  if (sigaddset(&alone, number) != 0 ||
      sigaction(number, holds ? NULL : &(struct sigaction){.sa_handler = handler}, &old) != 0 ||
      sigprocmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &alone, &blocked) != 0)
    return SIG_ERR;
  return sigismember(&blocked, number) ? SIG_HOLD : old.sa_handler;
}

EXPORT int siginterrupt(int number, int interrupts) {
  struct sigaction action;
  if (sigaction(number, NULL, &action) != 0)
    return -1;
  (interrupts ? sigaddset : sigdelset)(&interrupting, number);
  action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return sigaction(number, &action, NULL);
}
