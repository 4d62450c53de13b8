/* When watched buffers are protected: while the program runs, and not while MPI or the shim does.
 */
#ifndef MPIDBG_WATCH_WATCH_H
#define MPIDBG_WATCH_WATCH_H

#include "base/state_file.h"
#include "watch/watch_thread.h"

void watch_init(void);

/* From the start at level `watch`, and otherwise once a debugger has written the control block. */
static inline bool watch_is_on(void) {
  return __atomic_load_n(&header->control.generation, __ATOMIC_RELAXED);
}

/* Around work of MPI's or ours. If the first returns false, the thread was paused already. */
bool watch_pause(void);
void watch_resume(void);

/* The same, from a handler of ours that will return to `context`. */
void watch_resume_to(const void *context);

/* Around a handler of the program's. */
struct interruption {
  bool paused, traced;
  char selector;
  struct step step;
};

struct interruption watch_interrupt(void);
void watch_continue(const struct interruption *interruption, const void *context);

/* At MPI_Finalize, and in a forked child. */
void watch_stop(void);
void watch_abandon(void);
bool watch_is_over(void);
bool watch_is_forked(void);

/* The rest want the lock held. */

/* Installs what the first guard needs. False once watching is over. */
bool watch_start(void);

/* Makes the protections match the guards and what the threads are doing. */
void watch_refresh(void);

/* Leaves a page unprotected until the thread's next MPI call. */
void watch_give_up_page(int64_t page, enum mpidbg_lapse cause);

/* The thread does something that we cannot follow. `lasting`: until its next MPI call. */
void watch_stop_tracing(bool lasting);

/* Whether it pays to step over the calling thread's system calls, so that it stays traced. */
bool watch_follows_calls(void);

/* Whether a thread besides the calling one, which is paused, is in MPI. */
bool watch_has_others_paused(void);

bool watch_has_progress_thread(void);
bool watch_peers_can_force(void);

#endif
