/* MPI_ERRORS_ARE_FATAL ends the job from within the call, so a handler of ours stands in for it,
 * takes a note, and hands over. The program still sees MPI_ERRORS_ARE_FATAL, and any other handler
 * is left in place. Without the lock. */
#ifndef MPIDBG_ENTRY_MPI_FATAL_ERRORS_H
#define MPIDBG_ENTRY_MPI_FATAL_ERRORS_H

#include "mpi/binding.h"

void fatal_init(void);
void fatal_deinit(void);

void fatal_adopt_predefined(void);
void fatal_adopt_comm(MPI_Comm comm); /* one that has no parent to inherit a handler from */
void fatal_adopt_window(MPI_Win window);

#endif
