/* What the checks of numbers share. `seeks` is set once, before the program's threads use it. */
#ifndef MPIDBG_NUMBERS_STATE_H
#define MPIDBG_NUMBERS_STATE_H

#include "numbers/marks.h"
#include "record/observation.h"

#pragma GCC visibility push(hidden)
extern unsigned seeks; /* bits of enum mpidbg_seeks */
/* In the header, once there is one. Any thread may add to its counts. */
extern struct mpidbg_trapping *trapping;
#pragma GCC visibility pop

/* Moves `trapping` into the state file. */
void numbers_publish(void);

/* Whether the calling thread may take the lock, and write to the state file. Never in a forked
 * child. It stays so after MPI_Finalize, since results are often printed last. */
bool numbers_can_record(void);

/* An observation about that number, for the caller to complete. */
struct mpidbg_observation observation_of_number(enum mpidbg_observation_kind kind,
                                                struct number number);

/* The rest want the lock held. */

/* True once for each key. */
bool numbers_is_new(uint64_t key);

/* Adds a record of its own. `arithmetic` may be NULL. */
void numbers_report(struct mpidbg_observation *seen, const struct mpidbg_arithmetic *arithmetic);

#endif
