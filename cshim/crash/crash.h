/* Records the fault or the Fortran runtime error that ends a process, and holds the process until
 * `mpidbg run` has looked.
 *
 * A fault that the program's handler survives leaves no trace. If the handler ends the process
 * instead, by any means, it is the original fault that is recorded.
 */
#ifndef MPIDBG_CRASH_CRASH_H
#define MPIDBG_CRASH_CRASH_H

#include "base/shim.h"

#include <signal.h>

/* First in every delivery. True if the signal was only ours, and is dealt with. */
bool crash_absorbs(const siginfo_t *info);

/* For a signal that the program has a handler for. `is_final`: that one only prints, and then ends
 * the process. True if the process is sure to end, and has been looked at. */
bool crash_is_certain(const siginfo_t *info, void *context, bool is_final);

/* Around the program's handler. */
void crash_before_handler(const siginfo_t *info, void *context);
void crash_after_handler(const siginfo_t *info, void *context);

/* The signal is about to end the process. */
void crash_by_signal(const siginfo_t *info, void *context);

/* The process is about to end, or to leave MPI, which counts if a handler does it. */
void crash_if_handling(void);

#endif
