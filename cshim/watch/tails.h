/* Guards the tails of fenced blocks (see heap/fence.h), by making their pages read-only.
 *
 * A correct program writes to a tail, and so does the kernel on its behalf. So tails are *up* on
 * the same terms as the edges of watched buffers (see watch_thread.h): while no thread is in MPI
 * and all are traced. Each is raised again only while there is time, and the young ones first.
 *
 * A tail that is down costs only precision, so any of this may be left out but the lowering.
 */
#ifndef MPIDBG_WATCH_TAILS_H
#define MPIDBG_WATCH_TAILS_H

#include "heap/fence.h"

/* At MPI_Init, if this rank has the means. */
void tails_start(void);

/* For any block that has just been allocated, or is about to be given back. No lock. */
void tail_add(const void *start);
void tail_remove(const void *start);

/* The rest want the lock held, and the thread's system calls let through. */

void tails_lower(void);
void tails_lower_in(struct range range);

/* `counts`: the program runs on from here, so those that stay down have lapsed. */
void tails_raise(bool counts);

/* All of them are down, and the program may be writing. */
void tails_note_lapse(enum mpidbg_breach cause);

/* For good. */
void tails_stop(void);

struct tail {
  struct fenced block; /* without `memory`: none */
  uint64_t number;     /* which no other block will have */
  uint32_t raisings;
  bool is_up, is_stepped, has_lapsed;
};

/* The one on that address's page. */
struct tail tail_around(uintptr_t address);

/* Keeps it down for one instruction. The second is false if the block has been freed since. */
void tail_begin_step(struct tail tail);
bool tail_end_step(struct tail tail);

/* Changes when a tail is lowered, to tell a fault that is ours but came late. No lock. */
uint64_t tails_generation(void);

#endif
