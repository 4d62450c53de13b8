/* The handlers that turn a fault on a protected page into a finding, or step over it. */
#ifndef MPIDBG_WATCH_FAULT_H
#define MPIDBG_WATCH_FAULT_H

#include "base/shim.h"

#if defined(__x86_64__)
#define STEPPING_IS_POSSIBLE true
#else
#define STEPPING_IS_POSSIBLE false
#endif

/* `everything` is for level `watch`. Without it there is only what whole pages need. */
void faults_install(bool everything);

#endif
