#include "check/freed_buffer.h"

#include "check/window_memory.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "mpi/events.h"
#include "record/active_buffers.h"
#include "record/observation.h"
#include "record/request.h"
#include "stack/site.h"

#include <errno.h>

static bool stop_if_touched(uint32_t index, void *context) {
  const struct footprint *block = context;
  struct footprint footprint;
  return buffer_footprint(index, &footprint) &&
         footprint_touches(&footprint, block->low, block->high);
}

static uint32_t claim_in(int64_t low, int64_t high, void *pc) {
  struct footprint block;
  uint32_t index = 0;
  claims_file_near(MPIDBG_ROLE_RECV, (struct range){low, high});
  bool has_bytes = footprint_init_dense(&block, low, high - low, 1);
  for (size_t role = 0; has_bytes && role < COUNT_OF(claims) && !index; role++)
    index = claims_find(role, &block, (uintptr_t)pc, stop_if_touched, &block);
  return index;
}

static bool is_claimed(int64_t low, int64_t high, void *pc) {
  state_lock();
  bool claimed = claim_in(low, high, pc);
  state_unlock();
  return claimed;
}

static void report(enum mpidbg_observation_kind kind, int64_t low, int64_t high, void *pc) {
  uint32_t site = site_here((uintptr_t)pc);
  state_lock();
  for (uint32_t index; (index = claim_in(low, high, pc));) {
    if (!buffer_is_abandoned(index)) {
      struct mpidbg_observation seen = observation_of_buffer(kind, index, site);
      seen.details.freed = (struct mpidbg_freed){buffer_private(index)->span.low - low, high - low};
      observation_report(&seen);
    }
    /* The next owner of this memory has done nothing wrong. */
    buffer_unclaim(buffer_private(index));
  }
  state_unlock();
}

void release_check(enum mpidbg_observation_kind kind, const void *block, size_t bytes, void *pc) {
  window_memory_release(block, pc);
  int64_t low = (int64_t)(uintptr_t)block;
  int64_t high = low + (int64_t)bytes;
  if (LIKELY(low >= high || !claims_may_meet((struct range){low, high})))
    return;
  int saved_errno = errno;
  bool paused = false;
  on_shim_entered(&paused);
  if (is_claimed(low, high, pc)) {
    high = bypass_look() ? low + (int64_t)heap_usable_bytes((void *)block) : high;
    report(kind, low, high, pc);
  }
  on_shim_left(paused);
  errno = saved_errno;
}
