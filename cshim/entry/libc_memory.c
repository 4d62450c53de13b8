/* The calls that protect pages, and those that would fail on pages that the watch has protected. */
#include "base/lock.h"
#include "base/memory.h"
#include "base/next_symbol.h"
#include "heap/fence.h"
#include "heap/mprotected.h"
#include "watch/peer_copy.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"

#include <sys/mman.h>

FIND_NEXT(mprotect)

EXPORT int mprotect(void *address, size_t bytes, int protection) {
  /* MPI libraries change only their own memory, and code that they patch. */
  if (self.call || !mprotected_can_note(address, bytes))
    return NEXT(mprotect)(address, bytes, protection);
  int64_t low = (int64_t)(uintptr_t)address;
  struct range pages = {low, low + (int64_t)page_round_up(bytes)};
  fences_abandon_in(pages);
  fences_make_way_for_mapping();
  if (protection == (PROT_READ | PROT_WRITE)) {
    int result = NEXT(mprotect)(address, bytes, protection);
    if (result == 0)
      mprotected_note(pages, protection);
    return result;
  }
  mprotected_note(pages, protection);
  bool paused = recording && watch_is_on() && watch_pause();
  if (paused) {
    state_lock();
    watched_remove_in(pages);
    state_unlock();
  }
  int result = NEXT(mprotect)(address, bytes, protection);
  mprotected_note(pages, protection); /* the note may have been taken for stale meanwhile */
  if (paused)
    watch_resume();
  return result;
}

EXPORT ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                                const struct iovec *remote, unsigned long remote_count,
                                unsigned long flags) {
  return peer_copy(PEER_READ, pid, local, local_count, remote, remote_count, flags);
}

EXPORT ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long local_count,
                                 const struct iovec *remote, unsigned long remote_count,
                                 unsigned long flags) {
  return peer_copy(PEER_WRITE, pid, local, local_count, remote, remote_count, flags);
}
