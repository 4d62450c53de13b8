/* Libraries whose MPI calls go past the shim: one that is opened with RTLD_DEEPBIND or dlmopen(),
 * or that asks dlsym() for a call in MPI's own library. Such a library is seen as it is loaded,
 * before any of its code runs. It may complete any request and free any handle, so from then on
 * nothing that the shim knows of those is certain. */
#ifndef MPIDBG_ENTRY_LOADING_H
#define MPIDBG_ENTRY_LOADING_H

#include "base/shim.h"

#pragma GCC visibility push(hidden)
extern bool mpi_is_bypassed;
#pragma GCC visibility pop

/* Whether a finding of this kind may be no more than the effect of calls that went unseen. */
static inline bool loading_casts_doubt_on(enum mpidbg_observation_kind kind) {
  return mpi_is_bypassed && kind != MPIDBG_OBSERVED_FATAL_ERROR && kind != MPIDBG_OBSERVED_ABORT &&
         kind != MPIDBG_OBSERVED_UNCAUGHT_EXCEPTION;
}

/* Whether any library may have been opened with RTLD_DEEPBIND. */
bool loading_was_deep(void);

/* Once the state is there, for a library that came before it. */
void loading_init(void);

#endif
