/* Logs what only the judge can check against other ranks: the assertions of epochs, and what is
 * attached to a dynamic window. */
#ifndef MPIDBG_ORDER_CLAIMS_H
#define MPIDBG_ORDER_CLAIMS_H

#include "mpi/call.h"

/* Before MPI sees it. Takes the lock itself. */
void claims_note_fence(const struct call *call, int assertion);

#endif
