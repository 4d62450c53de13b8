#include "base/lock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_bool lock_is_shared;
atomic_bool lock_owner_inside;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void lock_init(void) {
  if (atomic_load(&lock_is_shared))
    return; /* it was needed before MPI_Init */
  /* Registering is instant while the process has one thread, as it usually has before MPI_Init. */
  self.owns_bias = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
  atomic_store(&lock_is_shared, !self.owns_bias);
}

void lock_take_shared(void) {
  pthread_mutex_lock(&mutex);
  if (atomic_load_explicit(&lock_is_shared, memory_order_relaxed))
    return;
  atomic_store(&lock_is_shared, true);
  /* The fence that the owner leaves out of state_lock(), run on its behalf. */
  syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
  while (atomic_load_explicit(&lock_owner_inside, memory_order_acquire))
    sched_yield();
}

void lock_give_shared(void) { pthread_mutex_unlock(&mutex); }
