/* What readers need to find the variable behind an address. */
#ifndef MPIDBG_CHECK_GIVEN_BUFFERS_H
#define MPIDBG_CHECK_GIVEN_BUFFERS_H

#include "base/ranges.h"
#include "heap/region.h"

/* Fills in the observation's sites and the surroundings in its details. `site` is the call's if
 * that has every frame, or else 0. Lets go of the lock meanwhile. False if there was no room. */
bool given_add_surroundings(struct mpidbg_observation *seen, uintptr_t pc, uint32_t site,
                            struct range bytes, const struct region *region);

#endif
