/* A library that was opened with RTLD_DEEPBIND frees blocks past the shim, whose sizes for those
 * addresses are then stale. The libraries' tables of imports show that, and are looked at before
 * anyone is accused. For MPI calls that go past the shim, see mpi/bypassed_calls.h. */
#ifndef MPIDBG_HEAP_BYPASS_H
#define MPIDBG_HEAP_BYPASS_H

#include "base/shim.h"

/* The allocator's own functions. Until this is called, nothing counts as a bypass. */
void bypass_init(const void *real_free, const void *real_realloc);

/* The program opens one with RTLD_DEEPBIND. */
void bypass_note_deep_library(void);

/* Slow, and takes the loader's lock, so none of ours may be held. */
bool bypass_look(void);

bool bypass_was_seen(void);

#endif
