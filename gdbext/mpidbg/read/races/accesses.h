/* The accesses that a later one could still race with, and which of them conflict. */
#ifndef MPIDBG_RACES_ACCESSES_H
#define MPIDBG_RACES_ACCESSES_H

#include "state.h"

/* Moves all of its first byte into `offset`. False if those are no bytes that could exist. */
bool access_in_bytes(struct mpidbg_action *access, int64_t unit);

/* Compares one that the rank makes now with those that are kept, and keeps it too. */
void accesses_add(struct judge *judge, struct rank *rank, const struct mpidbg_action *action);

#endif
