/* How a process becomes a rank, and stops being one. */
#ifndef MPIDBG_ENTRY_RANK_H
#define MPIDBG_ENTRY_RANK_H

#include "base/shim.h"

/* On entering MPI_Init or MPI_Session_init, which may also come after all else has been closed.
 * Leaves `recording` false where the shim must stand aside. */
void rank_prepare_opening(bool opens_world);

/* Before a call that communicates while nothing is recorded. Without sessions, that is an error
 * before MPI_Init, and worth recording too. */
void rank_prepare_early(void);

/* What the generated entry points call: the next definition of `name`, cached in `slot`. */
void *rank_resolve(void **slot, const char *name);

#endif
