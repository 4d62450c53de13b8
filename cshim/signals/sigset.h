/* Sets of signals in the kernel's form, with bit n - 1 for signal n. */
#ifndef MPIDBG_SIGNALS_SIGSET_H
#define MPIDBG_SIGNALS_SIGSET_H

#include "base/shim.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LAST_SIGNAL = 64 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define ALL_SIGNALS (~UINT64_C(0))

#define MEMORY_AND_CPU_SIGNALS                                                                     \
  (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL))

/* The program's handlers of these always run through us. A sandbox's handler of SIGSYS cannot. */
#define FAULT_SIGNALS (MEMORY_AND_CPU_SIGNALS | SIGNAL_BIT(SIGABRT))

/* The kernel ends a process that causes one of these while it is blocked. */
#define UNBLOCKABLE_SIGNALS (MEMORY_AND_CPU_SIGNALS | SIGNAL_BIT(SIGTRAP))

#define CRASH_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* A rank notes which of these ends it. So one that ends without a note was killed. */
#define ENDING_SIGNALS                                                                             \
  (SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT) |           \
   SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ))

static inline uint64_t sigset_bits(const sigset_t *set) {
  uint64_t bits;
  memcpy(&bits, set, sizeof bits);
  return bits;
}

static inline void sigset_assign(sigset_t *set, uint64_t bits) { memcpy(set, &bits, sizeof bits); }

/* These change the thread's real mask, past libc and our own wrappers, and return the old one. */
static inline uint64_t sigmask_change(int how, uint64_t mask) {
  uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
  return old;
}

static inline uint64_t sigmask_set(uint64_t mask) { return sigmask_change(SIG_SETMASK, mask); }

#endif
