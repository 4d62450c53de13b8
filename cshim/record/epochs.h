/* Counts what ranks agree on in groups: a window's epochs and locks, and MPI_Comm_create_group.
 * Without the lock. */
#ifndef MPIDBG_RECORD_EPOCHS_H
#define MPIDBG_RECORD_EPOCHS_H

#include "mpi/binding.h"
#include "mpi/call.h"

/* Before MPI_Win_post (MPIDBG_COUNTER_EXPOSED), MPI_Win_start (MPIDBG_COUNTER_ACCESSED) or
 * MPI_Comm_create_group (MPIDBG_COUNTER_GROUPED). */
void epoch_open(const struct call *call, enum mpidbg_counter_kind kind, MPI_Group group,
                int assertion);
void epoch_complete(const struct call *call);

enum lock_state { UNLOCKED, LOCKED_SHARED, LOCKED_EXCLUSIVE };

/* Before a lock and after an unlock. MPI_ANY_SOURCE stands for all targets. */
void epoch_lock(const struct call *call, int target, enum lock_state state);

#endif
