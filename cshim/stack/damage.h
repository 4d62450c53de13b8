/* Remembers the MPI call at which a thread's stack first looked overwritten, for its crash.
 *
 * Coroutines and generated code can look so too. This only keeps the likeliest case; the reader
 * decides, with the process's mappings and line tables.
 */
#ifndef MPIDBG_STACK_DAMAGE_H
#define MPIDBG_STACK_DAMAGE_H

#include "stack/unwind.h"

/* For a stack that starts at the thread's MPI call. Outside one, this does nothing. */
void damage_note(const struct stack *stack);
const struct mpidbg_damage *damage_noted(void);

/* Whether that return address may have been overwritten, and so is no evidence of a return. */
bool damage_may_be_at(const uintptr_t *slot);

void damage_describe(struct mpidbg_damage *damage, const struct stack *stack);

#endif
