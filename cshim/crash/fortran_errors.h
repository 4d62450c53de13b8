/* Tells an exit() that gfortran's runtime makes for an error, such as a failed bounds check or
 * `error stop`, from that of a plain `stop`. The runtime may be linked into the program. */
#ifndef MPIDBG_CRASH_FORTRAN_ERRORS_H
#define MPIDBG_CRASH_FORTRAN_ERRORS_H

#include "base/shim.h"

#include <sys/uio.h>

/* After a writev() to the standard error. Each thread keeps its latest, for itself alone. */
void fortran_note_message(const struct iovec *parts, int count, size_t written);

/* For the exit() that is being called from `pc`: what the runtime has said of the error, which may
 * be empty. NULL if it is none. */
const char *fortran_error(uintptr_t pc, int status);

#endif
