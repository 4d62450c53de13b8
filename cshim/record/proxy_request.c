#include "record/proxy_request.h"

#include "base/lock.h"
#include "mpi/session.h"

#ifdef MPICH_FAMILY
/* MPICH 4 aborts at 262,144 live requests, and most of those must remain the program's. */
enum { LIMIT = 1 << 14 };
#else
enum { LIMIT = 1 << 21 };
#endif

static uint32_t made;
static uint32_t first_idle, last_idle;

static RARE uint32_t make(void) {
  if (made >= LIMIT)
    return 0;
  MPI_Request handle = mpi.request_null;
  state_unlock();
  int result = mpi.Send_init(NULL, 0, mpi.byte, MPI_PROC_NULL, 0, mpi.comm_self, &handle);
  state_lock();
  made++;
  return result == MPI_SUCCESS ? handle_add(handle, true) : 0;
}

uint32_t proxy_take(void) {
  uint32_t number = first_idle;
  if (UNLIKELY(!session_is_world_alone()))
    return 0; /* they are made on MPI_COMM_SELF, which a session's requests may outlive */
  if (UNLIKELY(!number))
    return make();
  first_idle = handle_at(number)->next;
  return number;
}

/* Oldest first, so that a stale copy of a handle stays harmless for as long as it can. */
void proxy_give(uint32_t number) {
  handle_at(number)->next = 0;
  *(first_idle ? &handle_at(last_idle)->next : &first_idle) = number;
  last_idle = number;
}

void proxies_free_idle(void) {
  state_lock();
  for (uint32_t number; (number = first_idle);) {
    first_idle = handle_at(number)->next;
    MPI_Request handle = handle_at(number)->given;
    state_unlock();
    mpi.Request_free(&handle);
    state_lock();
  }
  state_unlock();
}
