/* Counts the collectives that this rank has joined, for readers to hold against the other members'
 * (see contract/counts.h). Callers have called change_begin(). */
#ifndef MPIDBG_RECORD_COLLECTIVE_COUNTS_H
#define MPIDBG_RECORD_COLLECTIVE_COUNTS_H

#include "mpi/call.h"

/* Before MPI sees the call, since it may never return. Fills in the ordinal. */
void counts_add_collective(struct call *call);

/* MPI has refused it, so the other members will never meet it. */
void counts_take_back_collective(const struct call *call);

#endif
