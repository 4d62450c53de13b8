#include "record/proxy_request.h"

#include "base/lock.h"
#include "base/memory.h"
#include "mpi/session.h"

#ifdef MPICH
/* MPICH 4 aborts at 262,144 live requests, and most of those must remain the program's. */
enum { LIMIT = 1 << 14 };
#else
enum { LIMIT = 1 << 21 };
#endif

static struct scratch proxies;
static uint32_t made;
static uint32_t first_idle, last_idle;

struct proxy_request *proxy_at(uint32_t index) {
  return (struct proxy_request *)proxies.data + index;
}

static RARE uint32_t make(void) {
  if (made >= LIMIT)
    return 0;
  MPI_Request handle = mpi.request_null;
  state_unlock();
  int result = mpi.Send_init(NULL, 0, mpi.byte, MPI_PROC_NULL, 0, mpi.comm_self, &handle);
  state_lock();
  if (result != MPI_SUCCESS ||
      !scratch_reserve(&proxies, (made + 2) * sizeof(struct proxy_request)))
    return 0;
  *proxy_at(++made) = (struct proxy_request){.handle = handle};
  return made;
}

uint32_t proxy_take(bool *fresh) {
  uint32_t index = first_idle;
  *fresh = !index;
  if (UNLIKELY(session_count()) || !session_has_world())
    return 0; /* they are made on MPI_COMM_SELF, which a session's requests may outlive */
  if (UNLIKELY(!index))
    return make();
  first_idle = proxy_at(index)->next_idle;
  return index;
}

/* Oldest first, so that a stale copy of a handle stays harmless for as long as it can. */
void proxy_give(uint32_t index) {
  proxy_at(index)->request = proxy_at(index)->next_idle = 0;
  *(first_idle ? &proxy_at(last_idle)->next_idle : &first_idle) = index;
  last_idle = index;
}

void proxies_free_idle(void) {
  state_lock();
  for (uint32_t index; (index = first_idle);) {
    first_idle = proxy_at(index)->next_idle;
    MPI_Request handle = proxy_at(index)->handle;
    state_unlock();
    mpi.Request_free(&handle);
    state_lock();
  }
  state_unlock();
}
