/* Holds the assertions of fences, posts, starts and locks against what the other ranks do. */
#ifndef MPIDBG_RACES_ASSERTIONS_H
#define MPIDBG_RACES_ASSERTIONS_H

#include "state.h"

bool assertions_init(struct judge *judge);

/* For every action: once as it is read, and once as it is replayed. */
void assertions_read(struct judge *judge, const struct mpidbg_action *action);
void assertions_replay(struct judge *judge, struct rank *rank, const struct mpidbg_action *action);

#endif
