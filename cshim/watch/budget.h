/* Keeps watching to a share of the run time. Callers hold the lock.
 *
 * There are allowances for stepping over accesses to a buffer's neighbours, for raising and
 * lowering the protections, and for waiting. Each starts full, so a short job is watched exactly,
 * and refills as time passes.
 */
#ifndef MPIDBG_WATCH_BUDGET_H
#define MPIDBG_WATCH_BUDGET_H

#include "base/shim.h"

int64_t budget_now(void);

/* The program is leaving an MPI call. Up to the next one it may use half of the steps left, so
 * that one hot page does not leave nothing for later. */
void budget_begin_window(void);

/* A line's first request gets steps of its own. */
void budget_grant_site(void);

/* Each post lowers and raises all that is pending, so the first large batch gets time for that. */
void budget_grant_batch(size_t stretches);

bool budget_has_steps(void);
bool budget_allows_step(void);
void budget_spend_stepping(int64_t since);

/* A millisecond, in which a thread lets the others catch up: see window_fault.h. */
bool budget_take_wait(void);

bool budget_can_protect(void);

/* `since` is the thread's CPU time, so that a busy machine watches as much as an idle one. */
int64_t budget_cpu_time(void);
void budget_spend_protecting(int64_t since);

#endif
