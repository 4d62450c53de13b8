/* The data of writes to files, as far as their excerpts show it (see types/excerpt.h). */
#ifndef MPIDBG_RACES_CONTENTS_H
#define MPIDBG_RACES_CONTENTS_H

#include "state.h"

bool contents_init(struct judge *judge);

/* For every action as it is replayed, so as to collect the excerpt of the access that follows. */
void contents_replay(struct judge *judge, struct rank *rank, const struct mpidbg_action *action);

/* The number of the first part of the rank's excerpt for that access, or 0. The caller drops it. */
uint32_t contents_take(struct judge *judge, struct rank *rank, const struct mpidbg_action *access);
void contents_drop(struct judge *judge, uint32_t first);

enum likeness { CONTENTS_ALIKE, CONTENTS_DIFFER, CONTENTS_UNKNOWN };

/* Of two writes that share a byte. They are alike if another pair of their runs may tell more. */
enum likeness contents_compare(const struct judge *judge, const struct access *a,
                               const struct access *b);

#endif
