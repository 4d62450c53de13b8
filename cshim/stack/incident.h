/* Writes the files of contract/incidents.h. Takes no lock and no memory, so it works in a handler.
 * A file gets its name only once it is whole, so a reader never sees half of one.
 */
#ifndef MPIDBG_STACK_INCIDENT_H
#define MPIDBG_STACK_INCIDENT_H

#include "stack/unwind.h"

void incident_describe(struct mpidbg_origin *origin);
void incident_trace(struct mpidbg_trace *trace, const struct stack *stack);

/* Returns the file's path, which is good until the next call, or NULL. One thread at a time. */
const char *incident_publish(const char *suffix, const void *record, size_t bytes);

#endif
