/* Handles of their own for requests that MPI gave a shared one.
 *
 * Open MPI and MPICH answer a send that is complete at once with one constant handle. Programs copy
 * and reorder handles, so a wait on that handle could mean any of those sends. When it comes a
 * second time, the program gets a proxy instead: a real, inactive persistent request from a
 * pool, which the wrappers swap for MPI's handle. Only complete operations get one, so a call that
 * bypasses the shim still returns at once, as it would have.
 *
 * A request that a plan keeps (see record/plan.h) keeps its proxy too. So a wait on a stale copy of
 * that handle may end the next such request early, which can only hide a finding.
 */
#ifndef MPIDBG_RECORD_PROXY_REQUEST_H
#define MPIDBG_RECORD_PROXY_REQUEST_H

#include "record/request_handle.h"

/* These two want the lock held, and go by the numbers of record/request_handle.h. The first lets go
 * of the lock for a moment if it has to make one, and returns 0 past the limit. */
uint32_t proxy_take(void);
void proxy_give(uint32_t number);

void proxies_free_idle(void);

#endif
