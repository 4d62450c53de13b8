/* How well a rank's heap blocks were fenced, under --redzones at level `watch`: see heap/fence.h.
 * Part of the contract: see contract/state.h. The counts only grow, and leave out MPI's own blocks.
 */
#ifndef MPIDBG_CONTRACT_FENCES_H
#define MPIDBG_CONTRACT_FENCES_H

#include <stdint.h>

#define MPIDBG_FENCES 8192
#define MPIDBG_FENCE_HAS_TAIL 1 /* on the page before it */

/* Why a write past a block would not always have been stopped. These are keys of the report. */
enum mpidbg_breach {
  MPIDBG_BREACH_ROOM,    /* there were too many blocks, or too little memory */
  MPIDBG_BREACH_COST,    /* they came too fast */
  MPIDBG_BREACH_SLACK,   /* its last bytes could not be made a tail */
  MPIDBG_BREACH_TAIL,    /* they could, but guarding that took too long */
  MPIDBG_BREACH_THREADS, /* a thread could not be followed */
  MPIDBG_BREACH_MEMORY,  /* the program does something that a fence would disturb */
  MPIDBG_BREACH_COUNT,
};

struct mpidbg_fences {
  uint64_t pages; /* the address of MPIDBG_FENCES words: a fence's address with its flag, or 0 */
  uint64_t blocks;
  uint64_t breaches[MPIDBG_BREACH_COUNT];
};

#endif
