/* The older ways to set a signal's handler. libc's own versions would go past our sigaction().
 * sigset() and ssignal() are left to it, being obsolete and likely as names of the program's. */
#include "signals/dispatcher.h"

#include <errno.h>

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

/* Only for calls that were linked against libc's, as a library may have a variable of that name. */
#if defined(__x86_64__)
__asm__(".symver bsd_signal, signal@GLIBC_2.2.5");
#else
__asm__(".symver bsd_signal, signal@GLIBC_2.17");
#endif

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
