/* Rules of windows that take two ranks to break, other than races: see enum mpidbg_offence. They
 * end up among the races. */
#ifndef MPIDBG_RACES_OFFENCES_H
#define MPIDBG_RACES_OFFENCES_H

#include "state.h"

struct side {
  int32_t rank;
  struct mpidbg_action action;
};

/* The first for each pair of ranks and sites is kept. */
void offence_add(struct judge *judge, enum mpidbg_offence offence, struct side one,
                 struct side other);

/* Makes a race of that action an offence. */
static inline struct mpidbg_action as_offence(struct mpidbg_action action,
                                              enum mpidbg_offence offence) {
  action.kind = MPIDBG_ACTION_OFFENCE;
  action.content = offence;
  return action;
}

#endif
