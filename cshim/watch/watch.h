/* When watched buffers are protected: while the program runs, and not while MPI or the shim does.
 */
#ifndef MPIDBG_WATCH_WATCH_H
#define MPIDBG_WATCH_WATCH_H

#include "signals/clients.h"
#include "watch/state.h"
#include "watch/watch_thread.h"

/* Around work of MPI's or ours. If the first returns false, the thread was paused already. */
bool watch_pause(void);
void watch_resume(void);

/* For a thread that may have done something that could not be followed, and is past it now. */
void watch_trace_again(void);

/* As watch_resume(), from a signal handler of ours that will return to `context`. */
void watch_resume_to(const ucontext_t *context);

/* Around a handler of the program's, whose system calls cannot be traced. */
void watch_suspend_for_handler(struct signal_client_state *state);
void watch_resume_after_handler(const struct signal_client_state *state, const ucontext_t *context);

/* At MPI_Finalize, and in a forked child. */
void watch_stop(void);
void watch_abandon(void);

/* The rest want the lock held. */

/* Makes the protections match the watched buffers and what the threads are doing. */
void watch_refresh(void);

/* Leaves a page unprotected until the thread's next MPI call. */
void watch_give_up_page(int64_t page, enum mpidbg_lapse cause);

/* The thread does something that we cannot follow. `lasting`: until its next MPI call. */
void watch_stop_tracing(bool lasting);

/* Whether it pays to step over the calling thread's system calls, so that it stays traced. */
bool watch_follows_calls(void);

/* Whether a thread besides the calling one, which is paused, is in MPI. */
bool watch_has_others_paused(void);

#endif
