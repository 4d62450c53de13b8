/* Which line holds each reference to a handle, and whether a line's references pile up.
 *
 * A handle has a list of references, since MPI may give it out several times. A list is named by
 * its first, and 0 is the empty one. Callers hold the lock. */
#ifndef MPIDBG_RECORD_HANDLE_REFERENCES_H
#define MPIDBG_RECORD_HANDLE_REFERENCES_H

#include "base/shim.h"

struct reference_origin {
  uint32_t site;
  uint16_t call;
  uint16_t kind;      /* enum mpidbg_handle_kind */
  uintptr_t variable; /* that MPI has put the handle into */
  uint64_t progress;  /* grows while the thread does other things than make and free handles */
};

#pragma GCC visibility push(hidden)
/* Lines with so many handles that each use of one matters. It may be read without the lock. */
extern uint32_t crowded_lines;
/* Those of them whose handles seem to pile up. */
extern uint32_t piling_lines;
#pragma GCC visibility pop

/* False if there is no room. */
bool references_add(uint32_t *list, const struct reference_origin *origin);

/* Drops the one that was put into this variable, or else the latest. */
void references_drop(uint32_t *list, uintptr_t variable);

void references_note_use(uint32_t list);

/* At the rank's end. `all`: also for the lines whose handles do not pile up. */
void references_publish(bool all, uint64_t progress);

#endif
