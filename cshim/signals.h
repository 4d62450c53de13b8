/* Shares signals with the program, which sees its own actions and masks as it set them.
 *
 * Until signals_take() all of this only passes calls on.
 */
#ifndef MPIDBG_SIGNALS_H
#define MPIDBG_SIGNALS_H

#include "shim.h"

#include <signal.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* From now on the handler gets the signal first, and the program's handlers wait for its end. */
void signals_take(int number, signal_handler *handler);

/* Runs the program's handlers of all other signals through signals_deliver() too. */
void signals_relay_all(void);

/* Does what the program asked to be done with the signal. */
signal_handler signals_deliver;

/* Unblocks the signals that we took, for the calling thread. */
void signals_open_ours(void);

/* Masks are the kernel's: bit n - 1 for signal n. */
bool signals_block_ours(uint64_t mask);
uint64_t signals_set_mask(uint64_t mask);

/* Makes the program's handlers wait until the mask that this returns is set again. Their signals
 * are not blocked, or the kernel would give them to another thread. */
uint64_t signals_defer(void);

static inline uint64_t signals_mask_of(const sigset_t *set) {
  uint64_t mask;
  memcpy(&mask, set, sizeof mask);
  return mask;
}

/* The code in libc that returns from a handler. */
uintptr_t signals_restorer(void);

#endif
