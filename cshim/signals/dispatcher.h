/* Shares signals with the program, which sees its own actions and masks as it set them.
 *
 * Outside a job all of this only passes calls on.
 */
#ifndef MPIDBG_SIGNALS_DISPATCHER_H
#define MPIDBG_SIGNALS_DISPATCHER_H

#include "base/shim.h"

#include <signal.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* The program's handlers of these run through us. A sandbox's handler of SIGSYS could not. */
#define FAULT_SIGNALS (MEMORY_AND_CPU_SIGNALS | SIGNAL_BIT(SIGABRT))
#define MEMORY_AND_CPU_SIGNALS                                                                     \
  (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL))
/* The kernel ends a process that causes one of these while it is blocked. */
#define UNBLOCKABLE_SIGNALS (MEMORY_AND_CPU_SIGNALS | SIGNAL_BIT(SIGTRAP))
#define CRASH_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* A rank notes which of these ends it, so that one that leaves no word was killed. */
#define ENDING_SIGNALS                                                                             \
  (SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT) |           \
   SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ))

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* From now on the handler gets the signal first, and the program's handlers wait for its end. */
void signals_take(int number, signal_handler *handler);

/* We hear of these before they end the process. Calling it again takes them back from a library
 * that went past our sigaction(). */
void signals_stand_by(uint64_t numbers);
bool signals_reach_us(int number);

/* The program has a signal stack that is too small for any handler but those that ask for it. */
void signals_spare_programs_stack(void);

/* False in the child of vfork(), whose actions are its own although our variables are not. */
bool signals_belong_to_us(void);

/* Runs the program's handlers of all other signals through signals_deliver() too. */
void signals_relay_all(void);
bool signals_are_all_relayed(void); /* false once a handler was set past our sigaction() */

/* Does what the program asked to be done with the signal. */
signal_handler signals_deliver;

/* Masks are the kernel's: bit n - 1 for signal n. */
bool signals_block_ours(uint64_t mask);
uint64_t signals_set_mask(uint64_t mask);

/* Makes the program's handlers wait until the mask that this returns is set again. Their signals
 * are not blocked, or the kernel would give them to another thread. */
uint64_t signals_defer(void);

/* The same without a system call, unless a signal does come in between. Not to be nested. */
void signals_hold(void);
void signals_release(void);

static inline uint64_t signals_mask_of(const sigset_t *set) {
  uint64_t mask;
  memcpy(&mask, set, sizeof mask);
  return mask;
}

/* The code in libc that returns from a handler. */
uintptr_t signals_restorer(void);

#endif
