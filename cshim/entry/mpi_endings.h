/* Notes the calls with which MPI ends the process: aborts, fatal errors, and calls that come too
 * late. Without the lock, unless it says so. */
#ifndef MPIDBG_ENTRY_MPI_ENDINGS_H
#define MPIDBG_ENTRY_MPI_ENDINGS_H

#include "mpi/call.h"

/* From a handler that is about to end the job. */
void ending_note_fatal(int code, void *pc);

/* MPI is about to end the process past any handler. Does nothing if the reason has been noted.
 * `words` are its own, or NULL. */
void ending_note_own_abort(int status, const char *words, void *pc);

/* With the lock. */
void ending_note_abort(const struct call *call, int code);

/* As from an error handler of the program's. Does nothing for an outermost call. */
void ending_note_nested_abort(const struct call *call, int code);

/* Around a call after MPI_Finalize, which ends the process unless it has a session. */
uint32_t ending_begin_late_call(unsigned id, uintptr_t pc);
void ending_end_late_call(uint32_t seen);

#endif
