/* Sees MPI end the process on its own, past every error handler: for a failed assertion, say, or an
 * error that it cannot return from. An abort() of its own is a crash like any other. */
#ifndef MPIDBG_ENTRY_MPI_OWN_ABORTS_H
#define MPIDBG_ENTRY_MPI_OWN_ABORTS_H

/* Once MPI is open. Not under the lock. */
void own_aborts_init(void);

/* Before exit() and its kin, which `pc` has called. */
void own_aborts_before_exit(int status, void *pc);

#endif
