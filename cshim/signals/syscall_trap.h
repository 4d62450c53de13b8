/* Syscall user dispatch: while a thread's trap is on, the kernel sends it SIGSYS in place of each
 * system call. The thread itself writes the selector, and the kernel reads it at each call. */
#ifndef MPIDBG_SIGNALS_SYSCALL_TRAP_H
#define MPIDBG_SIGNALS_SYSCALL_TRAP_H

#include "base/shim.h"

#include <sys/prctl.h>

enum { SIGSYS_BY_TRAP = 2 }; /* its si_code */

/* Gives the calling thread a trap, if the kernel can. The selector must outlive the thread's local
 * storage. `restorer` is the code that returns from a handler, whose call is always let through. */
static inline void syscall_trap_init(volatile char *selector, uintptr_t restorer) {
  /* From Linux 5.11, which older headers do not know. */
  enum { SET_SYSCALL_USER_DISPATCH = 59, DISPATCH_ON = 1, RESTORER_BYTES = 16 };
  if (prctl(SET_SYSCALL_USER_DISPATCH, DISPATCH_ON, restorer, RESTORER_BYTES, selector) == 0)
    self.syscall_selector = selector;
}

/* Returns whether it was on. Does nothing in a thread that has no trap. */
static inline bool syscall_trap_set(bool on) {
  if (!self.syscall_selector)
    return false;
  bool was_on = *self.syscall_selector;
  *self.syscall_selector = on ? 1 : 0;
  return was_on;
}

#endif
