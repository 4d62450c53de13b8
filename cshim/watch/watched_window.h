/* The rank's own parts of windows, at level `watch`. Callers hold the lock.
 *
 * A correct program loads and stores there, so their pages are protected as edges are, and each
 * access is logged and stepped over. Whether it races shows only beside the other ranks' logs. */
#ifndef MPIDBG_WATCH_WATCHED_WINDOW_H
#define MPIDBG_WATCH_WATCHED_WINDOW_H

#include "base/ranges.h"
#include "mpi/call.h"

/* Of the parts that are to be protected. */
size_t watched_windows_count(void);

/* Whether the plan of page protections lacks a change of theirs. */
bool watched_windows_are_stale(void);
void watched_windows_plan(void);

/* Whether it lies in memory that MPI has allocated for a window, and that may be protected. */
bool watched_windows_have_allocated(struct range range);

bool watched_windows_cover(int64_t address);

/* Logs it for each window that has the byte, at its place there. */
void watched_windows_log(int64_t address, struct mpidbg_action access);

/* Those of a one-sided operation that lie there. It takes the lock itself. */
void watched_windows_log_buffers(const struct call *call);

/* Loads and stores there go unseen for now, or for good. */
void watched_windows_note_lapse(struct range range);
void watched_windows_remove_in(struct range range);

#endif
