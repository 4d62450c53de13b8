/* Any call, with its arguments as words, for the checks that go by mpi/parameters.h.
 *
 * A call that has no row in model/calls/ is *light*: it is checked, but leaves no record in the
 * history, and the calls that it makes in turn are recorded as if it were not there. */
#ifndef MPIDBG_MPI_INVOCATION_H
#define MPIDBG_MPI_INVOCATION_H

#include "mpi/call.h"
#include "mpi/parameters.h"

struct invocation {
  struct call *call; /* a light one has only its `pc` and `return_slot`, and no `record` */
  const uintptr_t *words;
  unsigned id;
  uint32_t site;    /* 0 until invocation_site() */
  int written;      /* once it is over: how many items its arrays have got, if that may be fewer */
  bool is_nested;   /* in any other call, also a light one */
  bool is_followed; /* its handles are, so handles_leave() has work to do */
  uint64_t freed;   /* the handle that it frees */
};

/* The light call that the thread is in, or has left by a jump. Only one that may call MPI in turn
 * is noted. */
struct light_call {
  const struct call *call;
  unsigned id;
};

#pragma GCC visibility push(hidden)
extern THREAD_LOCAL struct light_call light_call;
#pragma GCC visibility pop

static inline const struct parameters *parameters_of(const struct invocation *invocation) {
  return &call_parameters[invocation->id];
}

/* Of a parameter that is an int, an MPI_Count or an MPI_Aint. */
static inline int64_t invocation_number(const struct invocation *invocation, unsigned position) {
  uintptr_t word = invocation->words[position];
  return parameters_of(invocation)->wide >> position & 1 ? (int64_t)word : (int)word;
}

/* The call that this one is made within, or CALL_NONE. It must not be a recorded outermost one. */
unsigned invocation_outer(const struct call *call);

/* Only for one that is not nested. With the lock, which it may let go of meanwhile. */
uint32_t invocation_site(struct invocation *invocation);

/* For a recorded outermost call once it is described, with the lock. Raises on_arguments(). */
void invocation_check(struct invocation *invocation);

#endif
