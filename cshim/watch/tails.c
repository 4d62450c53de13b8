#include "watch/tails.h"

#include "base/lock.h"
#include "base/map.h"
#include "base/memory.h"
#include "heap/fence_share.h"
#include "heap/mprotected.h"
#include "signals/actions.h"
#include "signals/deferral.h"
#include "signals/syscall_trap.h"
#include "watch/page_protection.h"
#include "watch/state.h"
#include "watch/watch_thread.h"

#include <errno.h>
#include <unistd.h>

static struct tail *tails;
static uint32_t count, up, unlapsed;
static struct map by_page; /* to the position, from 1 */
static _Atomic uint64_t generation;
static bool are_all_traced; /* as was found since the last tails_lower() */

/* Spares a search. Of the tails that are down, each has lapsed and had this many raisings, less
 * one, or more. 0 says nothing. */
static uint32_t fewest_raisings = UINT32_MAX;

#define FOR_EACH_TAIL(tail) for (struct tail * (tail) = tails; (tail) != tails + count; (tail)++)

void tails_start(void) {
  watch_learn_of_transfers();
  /* Another rank may write a message or a put straight into a tail. */
  if (!(watching.means & MPIDBG_MEANS_STEPS) || !watching.peers_can_force ||
      watching.has_progress_thread || !actions_are_all_relayed())
    return;
  tails = memory_allocate(MOST_TAILS * sizeof *tails);
  watching.has_tails = tails;
  fences_allow_tails(watching.has_tails);
}

static struct range page_of(struct fenced block) {
  int64_t end = (int64_t)(uintptr_t)(block.start + block.bytes);
  return range_outer_pages((struct range){end, end + 1});
}

static struct tail *find(uintptr_t address) {
  uint32_t place = map_get(&by_page, address & -page_bytes());
  return place ? &tails[place - 1] : NULL;
}

static void lapse(struct tail *tail, enum mpidbg_breach cause) {
  if (tail->has_lapsed)
    return;
  tail->has_lapsed = true;
  unlapsed--;
  fences_count_breach(cause);
}

static void set(struct tail *tail, bool is_up) {
  if (tail->is_up == is_up)
    return;
  if (!fence_protect_page(page_of(tail->block).low, is_up) && is_up) {
    lapse(tail, MPIDBG_BREACH_ROOM);
    return;
  }
  tail->is_up = is_up;
  up += is_up ? 1 : -1;
  tail->raisings += is_up && tail->raisings < UINT32_MAX - 1;
  if (!is_up) {
    generation++;
    fewest_raisings = 0;
  }
}

void tails_lower(void) {
  are_all_traced = false;
  for (struct tail *tail = tails; up; tail++)
    set(tail, false);
}

void tails_lower_in(struct range range) {
  struct range pages = range_outer_pages(range);
  int64_t page = (int64_t)page_bytes();
  if (!up || range.low >= range.high)
    return;
  if ((pages.high - pages.low) / page > count) {
    FOR_EACH_TAIL(tail) {
      if (ranges_meet(page_of(tail->block), pages))
        set(tail, false);
    }
    return;
  }
  for (int64_t at = pages.low; at < pages.high; at += page)
    if (find(at))
      set(find(at), false);
}

void tails_note_lapse(enum mpidbg_breach cause) {
  for (struct tail *tail = tails; unlapsed; tail++)
    lapse(tail, cause);
}

/* MPIDBG_BREACH_COUNT if nothing speaks against raising any. */
static enum mpidbg_breach objection_to_all(struct ranges *pinned) {
  if (header->control.debugger)
    return MPIDBG_BREACH_SLACK; /* gdb would take the trap that ends a step */
  are_all_traced = are_all_traced || (!watching.paused_threads && watch_threads_all_traced());
  if (!are_all_traced)
    return MPIDBG_BREACH_THREADS;
  pinned->count = 0;
  watch_threads_add_pinned(pinned, false);
  watch_threads_add_pinned(pinned, true);
  ranges_normalize(pinned);
  return MPIDBG_BREACH_COUNT;
}

static enum mpidbg_breach objection(const struct tail *tail, const struct ranges *pinned) {
  struct range page = page_of(tail->block);
  if (tail->raisings >= share_affordable_raisings())
    return MPIDBG_BREACH_TAIL;
  if (ranges_touch(pinned, page))
    return MPIDBG_BREACH_THREADS;
  return pages_are_ordinary(page.low, page.high) ? MPIDBG_BREACH_COUNT : MPIDBG_BREACH_MEMORY;
}

void tails_raise(bool counts) {
  static struct ranges pinned;
  if (!watching.has_tails || up == count)
    return;
  share_refill();
  if (fewest_raisings > share_affordable_raisings())
    return;
  counts = counts && !self.is_mpi_thread;
  enum mpidbg_breach common = objection_to_all(&pinned);
  if (common != MPIDBG_BREACH_COUNT) {
    if (counts)
      tails_note_lapse(common);
    return;
  }
  fewest_raisings = UINT32_MAX;
  FOR_EACH_TAIL(tail) {
    /* A write also faults on a page that is protected for a watched buffer. */
    if (!tail->is_up && !tail->is_stepped && !protection_covers(page_of(tail->block))) {
      enum mpidbg_breach cause = objection(tail, &pinned);
      if (cause == MPIDBG_BREACH_COUNT)
        set(tail, true);
      else if (counts)
        lapse(tail, cause);
    }
    if (!tail->is_up)
      fewest_raisings = MIN(fewest_raisings, tail->has_lapsed ? tail->raisings + 1 : 0);
  }
}

void tails_stop(void) {
  tails_lower();
  watching.has_tails = false;
  fences_allow_tails(false);
}

static void add(struct fenced block) {
  static uint64_t numbers;
  if (count == MOST_TAILS || !map_put(&by_page, page_of(block).low, count + 1)) {
    fences_count_breach(MPIDBG_BREACH_ROOM);
    return;
  }
  tails[count++] = (struct tail){block, .number = ++numbers};
  unlapsed++;
  fewest_raisings = 0;
  tails_raise(true);
}

static void remove_tail(struct fenced block) {
  struct tail *tail = find(page_of(block).low);
  if (!tail)
    return;
  uint32_t fewest = fewest_raisings;
  set(tail, false);
  fewest_raisings = fewest;
  unlapsed -= !tail->has_lapsed;
  uint32_t place = tail - tails + 1;
  map_remove(&by_page, page_of(block).low, place);
  *tail = tails[--count];
  if (place <= count) /* which needs no memory, since the key is there */
    map_put(&by_page, page_of(tail->block).low, place);
}

static void change_table(void (*change)(struct fenced), const void *start) {
  struct fenced block = fenced_at(start);
  if (!block.has_tail || self.locked)
    return;
  int saved_errno = errno;
  bool was_trapping = syscall_trap_set(false);
  /* In a child, all are down, and the lock may be held by a thread that is gone. */
  if (getpid() == header->pid) {
    deferral_begin();
    state_lock();
    change(block);
    state_unlock();
    deferral_end();
  }
  syscall_trap_set(was_trapping);
  errno = saved_errno;
}

void tail_add(const void *start) { change_table(add, start); }

void tail_remove(const void *start) { change_table(remove_tail, start); }

struct tail tail_around(uintptr_t address) {
  return find(address) ? *find(address) : (struct tail){0};
}

void tail_begin_step(struct tail tail) {
  struct tail *own = find(page_of(tail.block).low);
  set(own, false);
  own->is_stepped = true;
}

bool tail_end_step(struct tail tail) {
  struct tail *own = find(page_of(tail.block).low);
  if (!own || own->number != tail.number)
    return false;
  own->is_stepped = false;
  fewest_raisings = 0;
  return true;
}

uint64_t tails_generation(void) { return generation; }
