/* Decides which fault, signal or runtime error has ended a process, and has it captured.
 *
 * A fault that the program's handler survives leaves no trace. If the handler ends the process
 * instead, by any means, it is the original fault that is captured. The thread that ends the
 * process also writes `header->ending`, in one store. A rank without that was killed.
 */
#ifndef MPIDBG_CRASH_CRASH_H
#define MPIDBG_CRASH_CRASH_H

#include "signals/sigset.h"

/* From now on, these do not end the process unnoticed. It starts with CRASH_SIGNALS by itself. */
void crash_observe(uint64_t signals);

/* The process is about to end, or to leave MPI, which is a crash if a fault's handler does it. */
void crash_if_handling(void);

/* Before exit(), which `pc` has called. It is a crash if Fortran's runtime exits for an error. */
void crash_if_runtime_error(int status, void *pc);

/* Before exit() and its kin. */
void crash_note_exit(int status);

#endif
