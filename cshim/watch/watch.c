#include "watch/watch.h"

#include "base/lock.h"
#include "base/memory.h"
#include "signals/actions.h"
#include "signals/alternate_stack.h"
#include "signals/deferral.h"
#include "signals/syscall_trap.h"
#include "stack/unwind.h"
#include "watch/budget.h"
#include "watch/page_protection.h"
#include "watch/tails.h"
#include "watch/watched_buffer.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_GIVEN_UP = 32 };

static struct ranges given_up, spared;

bool watch_has_others_paused(void) { return watching.paused_threads > 1; }

bool watch_follows_calls(void) {
  /* The one thread that calls MPI is made traced again by the post that would need it. */
  bool posts_alone = self.index && header->tables[MPIDBG_TABLE_THREADS].used == 2;
  return !watching.is_over && !(header && header->control.debugger) &&
         (watched_count() || !posts_alone || watching.has_tails);
}

/* While all of its threads wait in the kernel, nothing can be missed. */
static bool is_program_running(void) {
  const struct watch_thread *own = self.watch;
  return (own && own->traced && !own->is_mpis && !own->step.is_system_call) ||
         watch_threads_have_others(true);
}

static bool may_protect_edges(bool counts) {
  enum mpidbg_lapse cause = MPIDBG_LAPSE_THREADS;
  if (!(watching.means & MPIDBG_MEANS_STEPS) || header->control.debugger)
    cause = MPIDBG_LAPSE_MEANS; /* gdb would take the trap that ends a step */
  else if (!budget_has_steps() || given_up.count > MOST_GIVEN_UP)
    cause = MPIDBG_LAPSE_NEIGHBOURS;
  else if (watch_threads_all_traced())
    return true;
  if (counts || cause != MPIDBG_LAPSE_THREADS || is_program_running())
    watched_note_lapse(cause, EVERYWHERE, true);
  return false;
}

static void collect_spared(bool edges) {
  spared.count = 0;
  if (edges)
    watch_threads_add_pinned(&spared, false);
  for (size_t i = 0; i < spared.count; i++)
    watched_note_lapse(MPIDBG_LAPSE_THREADS, *range_at(&spared, i), true);
  if (edges)
    watch_threads_add_pinned(&spared, true);
  for (size_t i = 0; i < given_up.count; i++)
    ranges_add(&spared, *range_at(&given_up, i));
  /* Where this code runs. A buffer there is in a frame that has returned. */
  int64_t here = (int64_t)(uintptr_t)&edges;
  int64_t page = (int64_t)page_bytes();
  bool is_native = here >= self.stack_low && here < self.stack_high; /* or a coroutine's */
  ranges_add(&spared, range_outer_pages(
                          (struct range){is_native ? self.stack_low : here - page, here + page}));
  ranges_normalize(&spared);
}

static void refresh(bool counts) {
  tails_lower(); /* one may share its page with a buffer */
  int64_t since = budget_cpu_time();
  protection_lift();
  /* Keys outlast a pause, and must come off at once, whatever that costs. */
  bool affordable = budget_can_protect();
  bool has_keys = watching.means & MPIDBG_MEANS_KEYS;
  if (watched_have_stale_keys() || (affordable && (has_keys || !watching.paused_threads)))
    watched_plan();
  if (!watching.paused_threads && watched_count() && !affordable) {
    watched_note_lapse(MPIDBG_LAPSE_COST, EVERYWHERE, has_keys);
  } else if (!watching.paused_threads && watched_count()) {
    bool edges = may_protect_edges(counts);
    collect_spared(edges);
    protection_apply(edges, &spared);
  }
  budget_spend_protecting(since);
  tails_raise(false);
}

void watch_refresh(void) { refresh(false); }

void watch_give_up_page(int64_t page, enum mpidbg_lapse cause) {
  struct range range = {page, page + (int64_t)page_bytes()};
  watched_note_lapse(cause, range, false);
  if (protection_has_key_on(range))
    protection_remove_keys(range);
  if (given_up.count <= MOST_GIVEN_UP || !protection_covers_edges())
    ranges_add(&given_up, range);
  refresh(false);
}

void watch_stop_tracing(bool lasting) {
  if (self.watch)
    self.watch->traced = false;
  tails_lower();
  if (lasting && !self.is_mpi_thread)
    tails_note_lapse(MPIDBG_BREACH_THREADS);
  if (protection_covers_edges())
    refresh(lasting);
}

bool watch_pause(void) {
  if (self.paused || self.locked || watching.is_forked)
    return false;
  syscall_trap_set(false);
  protection_open_keys(true);
  deferral_begin(); /* a handler would find pages still protected, and may have faults blocked */
  state_lock();
  self.paused = true;
  watching.paused_threads++;
  if (watching.has_tails) {
    tails_lower();
    if (watch_threads_have_others(true))
      tails_note_lapse(MPIDBG_BREACH_THREADS);
  }
  if (protection_is_applied()) {
    int64_t since = budget_cpu_time();
    protection_lift();
    budget_spend_protecting(since);
  }
  state_unlock();
  deferral_end();
  return true;
}

/* With the program's signals deferred. Returns whether the thread's system calls are to be trapped.
 */
static __attribute__((noinline)) bool resume(uint64_t mask, bool new_window) {
  struct watch_thread *thread = self.watch;
  int saved_errno = errno;
  state_lock();
  watching.paused_threads -= self.paused;
  self.paused = false;
  if (thread)
    thread->traced = self.syscall_selector && !thread->is_ending && !watching.is_over &&
                     altstack_restore() && !(mask & actions_intercepted()) &&
                     !(header && header->control.debugger);
  if (recording && new_window) {
    watched_follow_control();
    given_up.count = 0;
    budget_begin_window();
  }
  if (watching.has_started)
    refresh(!(thread && thread->is_ending));
  tails_raise(!(thread && thread->is_ending));
  state_unlock();
  errno = saved_errno;
  return thread && thread->traced;
}

/* Its system calls would fail on a protected page, so it keeps off the frames of its callers. */
static __attribute__((noinline)) void resume_at_a_distance(void) {
  uint64_t mask = deferral_mark();
  bool traced = resume(mask, true);
  sigmask_set(mask);
  syscall_trap_set(traced);
}

/* Where nothing would be protected, it needs none of the system calls that make a thread traced. */
static bool resume_untraced(void) {
  if (!recording || watching.is_over || header->control.debugger || watching.has_tails)
    return false;
  state_lock();
  watched_follow_control();
  bool has_keys = watching.means & MPIDBG_MEANS_KEYS;
  if (watched_count())
    budget_begin_window();
  bool is_idle = watched_count() ? !budget_can_protect() : !watch_follows_calls();
  bool may = is_idle && !protection_is_applied() && !watched_have_stale_keys();
  if (may) {
    watched_note_lapse(MPIDBG_LAPSE_COST, EVERYWHERE, has_keys);
    watching.paused_threads -= self.paused;
    self.paused = false;
    if (self.watch)
      self.watch->traced = false;
  }
  state_unlock();
  return may;
}

void watch_resume(void) {
  if (watching.is_forked)
    return;
  if (resume_untraced()) {
    protection_open_keys(self.is_mpi_thread);
    return;
  }
  /* The pages that we are about to protect may be this stack's, so work well below them. */
  volatile char *distance = __builtin_alloca(2 * page_bytes());
  distance[page_bytes()] = distance[0] = 0;
  resume_at_a_distance();
  distance[0] = 0; /* or that could be a tail call */
  protection_open_keys(self.is_mpi_thread);
}

void watch_trace_again(void) {
  const struct watch_thread *thread = self.watch;
  if (!watching.has_tails || !self.syscall_selector || thread->traced || thread->is_ending ||
      self.call || header->control.debugger)
    return;
  /* A coroutine's stack may be too small for watch_resume(). In a child, the lock may be held by a
   * thread that is gone. */
  bool has_room = stack_top() - (uintptr_t)&thread < self.stack_bytes / 2;
  if (has_room && getpid() == header->pid && watch_pause())
    watch_resume();
}

void watch_resume_to(const ucontext_t *context) {
  syscall_trap_set(resume(context_mask(context), false));
}

/* What the thread was doing when the program's signal came. */
struct __attribute__((may_alias)) interruption {
  bool paused, traced, was_trapping;
  struct step step;
};

_Static_assert(sizeof(struct interruption) <= sizeof(struct signal_client_state), "has to fit");

void watch_suspend_for_handler(struct signal_client_state *state) {
  struct interruption *interruption = state ? (void *)state : &(struct interruption){0};
  struct watch_thread *thread = self.watch;
  interruption->paused = self.paused || self.locked || watching.is_forked;
  /* The kernel has closed all keys for the handler. */
  protection_open_keys(interruption->paused || self.is_mpi_thread);
  interruption->was_trapping = syscall_trap_set(false);
  if (thread && !interruption->paused) {
    state_lock();
    interruption->traced = thread->traced;
    interruption->step = thread->step;
    thread->step = (struct step){0};
    watch_stop_tracing(false);
    state_unlock();
  }
}

void watch_resume_after_handler(const struct signal_client_state *state,
                                const ucontext_t *context) {
  const struct interruption *interruption = (const void *)state;
  struct watch_thread *thread = self.watch;
  if (!thread || watching.is_forked)
    return;
  bool can_trap = !(context_mask(context) & actions_intercepted());
  syscall_trap_set(false); /* the handler may have called MPI */
  if (!interruption->paused) {
    state_lock();
    thread->traced = interruption->traced && can_trap;
    thread->step = interruption->step;
    if (watched_count())
      refresh(false);
    tails_raise(false);
    state_unlock();
  }
  syscall_trap_set(interruption->was_trapping && can_trap);
}

void watch_stop(void) {
  state_lock();
  watching.is_over = true;
  tails_stop();
  watched_remove_all();
  if (watching.has_started)
    refresh(false);
  state_unlock();
}

void watch_abandon(void) {
  watching.is_over = watching.is_forked = true;
  watching.has_tails = false;
  protection_lift();
  protection_open_keys(true);
}
