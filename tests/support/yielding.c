/* Debian's MPICH never gives up its core, and has no setting for that. With more ranks than cores, each
 * message would wait for a time slice. Programs are linked to this, which makes its polls yield. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

/* It only makes tail calls, so that no stack shows it. A poll that yields has made no progress. */
unsigned ucp_worker_progress(void *worker) {
  static unsigned (*real)(void *);
  static unsigned polls;
  if (!real)
    *(void **)&real = dlsym(RTLD_NEXT, "ucp_worker_progress");
  return ++polls % 32 ? real(worker) : (unsigned)sched_yield();
}
