/* Replays the ranks' steps, each as far as what it has heard from the others allows. */
#ifndef MPIDBG_RACES_REPLAY_H
#define MPIDBG_RACES_REPLAY_H

#include "state.h"

/* Ends a round, and judges the suspects that are ready for it. */
void replay(struct judge *judge);

#endif
