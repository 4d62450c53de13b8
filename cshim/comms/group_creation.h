/* Communicators that their own members make, without all those of a parent.
 *
 * The members tell one from the next by counting. Calls with different tags may run in threads at
 * once, in any order, so tags are counted apart. Only a few bits of a tag are used, or the counts
 * would never stop growing.
 */
#ifndef MPIDBG_COMMS_GROUP_CREATION_H
#define MPIDBG_COMMS_GROUP_CREATION_H

#include "base/map.h"

/* Before the real call, without the lock. `parent` is an index, or 0. */
void group_creation_begin(uint32_t parent, uint64_t tag);

/* After it, with the lock. Whether a like call ran in another thread meanwhile, so that the members
 * may have counted the two in different orders. */
bool group_creation_end(void);

/* With the lock. Counts the thread's latest one, and returns a hash of all that sets it apart from
 * those of the same parent. 0 without memory. `counts` is the parent's, or NULL. */
uint64_t group_creation_count(struct map *counts, uint64_t members);

#endif
