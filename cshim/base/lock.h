/* The one lock over the shim's tables. It is never held across a call into MPI.
 *
 * It is biased to the thread that called MPI_Init, which takes it with two plain stores until some
 * other thread wants it. The thread level cannot decide that: mpi4py asks for
 * MPI_THREAD_MULTIPLE and then uses one thread, and any thread may call free().
 */
#ifndef MPIDBG_BASE_LOCK_H
#define MPIDBG_BASE_LOCK_H

#include "base/shim.h"

#pragma GCC visibility push(hidden)
extern atomic_bool lock_is_shared;
extern atomic_bool lock_owner_inside;
#pragma GCC visibility pop

void lock_init(void);
void lock_take_shared(void);
void lock_give_shared(void);

static inline void state_lock(void) {
  self.locked = true;
  if (LIKELY(self.owns_bias)) {
    atomic_store_explicit(&lock_owner_inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(!atomic_load_explicit(&lock_is_shared, memory_order_relaxed)))
      return;
    atomic_store_explicit(&lock_owner_inside, false, memory_order_release);
    self.owns_bias = false;
  }
  lock_take_shared();
}

static inline void state_unlock(void) {
  if (LIKELY(self.owns_bias))
    atomic_store_explicit(&lock_owner_inside, false, memory_order_release);
  else
    lock_give_shared();
  self.locked = false;
}

#endif
