/* Turns what was read of a rank's log into steps that wait for their turn. It may be damaged. */
#ifndef MPIDBG_RACES_FEED_H
#define MPIDBG_RACES_FEED_H

#include "state.h"

/* Notes the units of the rank's windows, which the other ranks' accesses need. */
void feed_openings(struct judge *judge, int32_t rank, const struct mpidbg_action *actions,
                   size_t count);

/* An allowance by which all is lost, but for what it takes to understand the actions to come. */
#define FEED_SKIMS INT64_MIN

/* `first` is the number of the first, and some may have been fed before. Long loops are cut down to
 * the allowance of steps. */
void feed_actions(struct judge *judge, struct rank *rank, uint64_t first,
                  const struct mpidbg_action *actions, size_t count, int64_t allowance);

/* The rank's log could not be read this time. */
void feed_break(struct judge *judge, struct rank *rank);

#endif
