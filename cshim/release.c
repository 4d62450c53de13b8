#include "release.h"

#include "bypass.h"
#include "finding.h"
#include "heap.h"
#include "site.h"
#include "watch.h"

#include <errno.h>

static bool stop_if_touched(uint32_t index, void *context) {
  const int64_t *range = context;
  struct footprint footprint;
  return buffer_footprint(index, &footprint) && footprint_touches(&footprint, range[0], range[1]);
}

static bool is_claimed(int64_t low, int64_t high) {
  bool claimed = false;
  state_lock();
  for (size_t role = 0; role < COUNT_OF(claims) && !claimed; role++)
    claimed = spans_search(&claims[role], low, high, stop_if_touched, (int64_t[]){low, high});
  state_unlock();
  return claimed;
}

static void report(enum mpidbg_finding_kind kind, int64_t low, int64_t high, uint32_t site) {
  state_lock();
  uint32_t list = buffers_meeting(low, high);
  for (uint32_t index; (index = buffers_next(&list));) {
    if (!buffer_is_abandoned(index)) {
      struct mpidbg_finding finding = finding_about(kind, index, site);
      finding.offset = buffer_private(index)->span.low - low;
      finding.bytes = high - low;
      finding_report(&finding);
    }
    buffer_unclaim(index); /* the next owner of this memory has done nothing wrong */
  }
  state_unlock();
}

void release_check(enum mpidbg_finding_kind kind, const void *block, size_t bytes, void *pc) {
  int64_t low = (int64_t)(uintptr_t)block;
  int64_t high = low + (int64_t)bytes;
  if (LIKELY(low >= high || (!spans_may_meet(&claims[MPIDBG_ROLE_SEND], low, high) &&
                             !spans_may_meet(&claims[MPIDBG_ROLE_RECV], low, high))))
    return;
  int saved_errno = errno;
  bool paused = watch_is_on() && watch_pause();
  if (is_claimed(low, high)) {
    high = bypass_look() ? low + (int64_t)heap_usable_bytes((void *)block) : high;
    report(kind, low, high, site_here((uintptr_t)pc));
  }
  if (paused)
    watch_resume();
  errno = saved_errno;
}
