/* The program's signal actions, and what the kernel gets in their place.
 *
 * The program always reads back what it has set. The kernel has the dispatcher
 *  - for an intercepted signal, whatever the program sets;
 *  - for an observed signal whose action is the default;
 *  - in place of a handler that needs our help to run as it would without us. That is a relay.
 * Until a signal is intercepted or observed, as outside a job, calls are only passed on.
 *
 * Any thread may write the table, and the dispatcher reads it, all without a lock. A signal that
 * comes during a change may get the old action or the new one.
 *
 * Readers outside the process find the program's handlers in `header->signal_handlers`, one whole
 * word each, and so know what could wake a waiting rank. /proc cannot tell them from ours.
 */
#ifndef MPIDBG_SIGNALS_ACTIONS_H
#define MPIDBG_SIGNALS_ACTIONS_H

#include "signals/sigset.h"

typedef void signal_handler(int number, siginfo_t *info, void *context);

static inline bool action_has_handler(const struct sigaction *action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* What the program's sigaction() does. Safe in a signal handler. */
int actions_change(int number, const struct sigaction *wanted, struct sigaction *old);

/* For the dispatcher, which passes itself as `handler`. See dispatcher.h. */
void actions_intercept(uint64_t signals, signal_handler *handler);
void actions_observe(uint64_t signals, signal_handler *handler);
uint64_t actions_intercepted(void);
uint64_t actions_observed(void);

/* The program's action, for a signal that has reached the dispatcher. */
const struct sigaction *actions_get(int number);

/* Whether its handler is one of a library's that only print a backtrace and end the process. */
bool actions_handler_is_fatal(int number);

/* Gives the kernel the default action, for a signal that is to end the process. */
void actions_give_up(int number);

bool actions_reach_dispatcher(int number);

/* Relays all handlers from now on. Some signal must be intercepted already. */
void actions_relay_all(void);
bool actions_are_all_relayed(void); /* false once a handler was set past our sigaction() */

/* The program has a signal stack that is too small for any handler but those that ask for it. */
void actions_avoid_small_stack(void);

/* Tells readers of the handlers that were set before there was a state file, or past us. */
void actions_publish_all(void);

/* The code in libc that returns from a handler. */
uintptr_t actions_restorer(void);

#endif
