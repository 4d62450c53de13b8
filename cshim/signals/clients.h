/* The parts of the shim that deal with signals. Each fills in one struct signal_client, registers
 * it here, and tells the dispatcher which signals it wants.
 *
 * A client is registered once and for good, by a single store, so that the dispatcher needs no
 * lock. All of its functions run in a signal handler, with the program's handlers deferred.
 */
#ifndef MPIDBG_SIGNALS_CLIENTS_H
#define MPIDBG_SIGNALS_CLIENTS_H

#include "signals/context.h"

/* In the order in which they are asked. Those that cause signals on purpose come first. */
enum signal_client_id {
  SIGNAL_CLIENT_NUMBERS,
  SIGNAL_CLIENT_TRACE,
  SIGNAL_CLIENT_WATCH,
  SIGNAL_CLIENT_PYTHON,
  SIGNAL_CLIENT_CRASH,
  SIGNAL_CLIENTS
};

enum signal_stage {
  SIGNAL_BEFORE_HANDLER,
  SIGNAL_AFTER_HANDLER, /* not if the handler jumps out */
  SIGNAL_BEFORE_DEFAULT_ACTION,
};

/* What a client keeps from suspend() to resume(). It may be moved in between. */
struct signal_client_state {
  uint64_t words[31];
};

/* Any of these may be NULL. */
struct signal_client {
  /* For the signals that it has asked for. True if this one was its own, and is dealt with. The
   * program then never hears of it. */
  bool (*claim)(const siginfo_t *info, ucontext_t *context);

  /* The rest are for any signal that nobody has claimed, and so is the program's. */

  /* Around all that follows. suspend() comes once more, with NULL, if the handler's frame has to
   * move back from another stack. */
  void (*suspend)(struct signal_client_state *state);
  void (*resume)(const struct signal_client_state *state, const ucontext_t *context);

  /* True if the process ends whatever its handler does. That then runs for the last time. */
  bool (*is_fatal)(const siginfo_t *info, ucontext_t *context);

  void (*notify)(enum signal_stage stage, const siginfo_t *info, ucontext_t *context);
};

void clients_register(enum signal_client_id id, const struct signal_client *client);

/* The rest are for the dispatcher, and call each client in turn. */

struct suspended_clients {
  unsigned ids; /* one bit each, since a client may be registered meanwhile */
  struct signal_client_state states[SIGNAL_CLIENTS];
};

void clients_subscribe(enum signal_client_id id, uint64_t signals);
bool clients_claim(const siginfo_t *info, ucontext_t *context);
void clients_suspend(struct suspended_clients *suspended);
void clients_resume(const struct suspended_clients *suspended, const ucontext_t *context);
bool clients_find_fatal(const siginfo_t *info, ucontext_t *context);
void clients_notify(enum signal_stage stage, const siginfo_t *info, ucontext_t *context);

#endif
