/* Records the fault that ends a process, and holds the process until `mpidbg run` has looked.
 *
 * A fault that the program's handler survives leaves no trace. If the handler ends the process
 * instead, by any means, it is the original fault that is recorded.
 */
#ifndef MPIDBG_CRASH_H
#define MPIDBG_CRASH_H

#include "shim.h"

#include <signal.h>

/* First in every delivery. True if the signal was only ours, and is dealt with. */
bool crash_absorbs(const siginfo_t *info);

/* Around the program's handler. `is_final`: that one only prints, and then ends the process. True
 * if the process is now sure to end. */
bool crash_before_handler(const siginfo_t *info, void *context, bool is_final);
void crash_after_handler(const siginfo_t *info, void *context);

/* Whether the program's handler of a fault is running. `context` is that of a new signal, or NULL.
 */
bool crash_is_within_handler(const void *context);

/* The signal is about to end the process. */
void crash_by_signal(const siginfo_t *info, void *context);

/* The process is about to end, or to leave MPI, which counts if a handler does it. */
void crash_if_handling(void);

#endif
