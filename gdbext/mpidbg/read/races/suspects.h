/* Conflicts that the clocks do not order, until enough of the logs is read to judge them. There is
 * one at a time for each pair of ranks and sites. */
#ifndef MPIDBG_RACES_SUSPECTS_H
#define MPIDBG_RACES_SUSPECTS_H

#include "state.h"

struct suspect {
  struct row row;
  struct access accesses[2];
  int64_t low, high;
  uint32_t round, made, made_by;
};

struct race {
  struct row row;
  struct mpidbg_race found;
};

/* MPI lets a rank poll its own part of a window. These are the signs that a line does. */
enum polling { POLLING_NONE, POLLING_TESTS, POLLING_SPINS };

struct poll {
  struct row row;
  enum polling polling;
};

void suspects_note_poll(struct judge *judge, int32_t rank, uint32_t site, enum polling polling);

/* Whether suspects_add() would take them. */
bool suspects_want(const struct judge *judge, const struct access *a, const struct access *b);
void suspects_add(struct judge *judge, const struct access *a, const struct access *b, int64_t low,
                  int64_t high);

/* Those that nothing to come could excuse. All actions of rounds before `round` are replayed. */
void suspects_judge(struct judge *judge, uint32_t round);
void suspects_drop(struct judge *judge, int32_t rank);

#endif
