/* Libraries whose MPI calls go past the shim: one that is opened with RTLD_DEEPBIND or dlmopen(),
 * or that asks dlsym() for a call in MPI's own library. Such a library is seen as it is loaded,
 * before any of its code runs. It may complete any request and free any handle, so from then on
 * nothing that the shim knows of those is certain. */
#ifndef MPIDBG_MPI_BYPASSED_CALLS_H
#define MPIDBG_MPI_BYPASSED_CALLS_H

#include "base/shim.h"

#include <dlfcn.h>

#pragma GCC visibility push(hidden)
extern bool mpi_is_bypassed;
extern bool handles_are_bypassed; /* by light calls, which hide nothing else */
#pragma GCC visibility pop

/* Whether a finding of this kind may be no more than the effect of calls that went unseen. */
static inline bool bypassed_calls_cast_doubt_on(enum mpidbg_observation_kind kind) {
  return mpi_is_bypassed && kind != MPIDBG_OBSERVED_FATAL_ERROR && kind != MPIDBG_OBSERVED_ABORT &&
         kind != MPIDBG_OBSERVED_UNCAUGHT_EXCEPTION;
}

/* Before the program's calls of the loader. `caller` is in the code that makes the call. */
void bypassed_calls_before_dlopen(int flags);
void bypassed_calls_before_dlmopen(Lmid_t space, int flags);
void bypassed_calls_before_dlsym(void *library, const char *name, const void *caller);

/* Examines the libraries that have been loaded since. */
void bypassed_calls_look(void);

/* Once the state is there, for a library that came before it. */
void bypassed_calls_init(void);

#endif
