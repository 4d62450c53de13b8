/* Holds each operation against the size of its target's window, or against what is attached. */
#ifndef MPIDBG_RACES_BOUNDS_H
#define MPIDBG_RACES_BOUNDS_H

#include "state.h"

bool bounds_init(struct judge *judge);

/* For every action: once as it is read, and once as it is replayed. */
void bounds_read(struct judge *judge, struct rank *rank, const struct mpidbg_action *action);
void bounds_replay(struct judge *judge, const struct rank *rank,
                   const struct mpidbg_action *action);

/* Whether the next round may bring what an access of this round needs. */
bool bounds_may_change(const struct judge *judge, const struct mpidbg_action *access);

#endif
