#include "watch/fault.h"

#include "base/lock.h"
#include "base/memory.h"
#include "record/buffer.h"
#include "signals/syscall_trap.h"
#include "watch/budget.h"
#include "watch/page_protection.h"
#include "watch/tails.h"
#include "watch/violation.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"
#include "watch/window_fault.h"

enum { SEGV_BY_PROTECTION_KEY = 4 }; /* a value of si_code that older headers do not know */

static bool begin_step(int64_t address, int64_t page, ucontext_t *context) {
  struct watch_thread *thread = self.watch;
  if (!thread || !thread->traced || !protection_covers_edges() || header->control.debugger ||
      thread->step.opened == MOST_OPENED || !budget_allows_step())
    return false;
  struct step *step = &thread->step;
  step->began = budget_now();
  step->pages[step->opened++] = page;
  step->generation = protection_generation();
  protection_open_page(page);
  if (protection_has_key_on((struct range){page, page + 1}))
    protection_remove_keys((struct range){page, page + (int64_t)page_bytes()});
  if (instruction_access(context) == ACCESS_WRITE) {
    step->written =
        (struct range){address, MIN(address + COMPARED_BYTES, page + (int64_t)page_bytes())};
    /* Not with memcpy(), in which AddressSanitizer would object to what lies between blocks. */
    for (int64_t at = address; at < step->written.high; at++)
      step->before[at - address] = *(const volatile char *)at;
  }
  instruction_set_stepping(context, true);
  return true;
}

/* A wide store that starts beside a buffer shows only in the bytes that it changed. That proves
 * nothing for a receive, whose message may just have arrived. */
static struct violation find_changed(const struct step *step) {
  struct violation violation = {0};
  for (int64_t at = step->written.low; at < step->written.high && !violation.buffer; at++)
    if (*(const char *)at != step->before[at - step->written.low])
      violation = violation_find((struct range){at, at + 1}, ACCESS_WRITE, false);
  return violation.buffer && buffer_at(violation.buffer)->role == MPIDBG_ROLE_SEND
             ? violation
             : (struct violation){0};
}

/* Compilers load a whole vector for the sake of some lanes, which may be the neighbours' alone. */
static bool is_read_for_its_neighbours(const struct footprint *footprint, int64_t address,
                                       int64_t page, const ucontext_t *context) {
  int64_t width =
      instruction_access(context) == ACCESS_READ ? instruction_vector_bytes(context) : 0;
  /* At the start of a page, the load may have begun on the one before. */
  int64_t first = address == page && width ? address - width + 1 : address;
  for (int64_t at = first; at < address + width; at++)
    if (!footprint_touches(footprint, at, at + 1))
      return true;
  return false;
}

static bool is_harmless(uint32_t buffer, int64_t address, int64_t page, const ucontext_t *context) {
  struct footprint footprint;
  if (!buffer_footprint(buffer, &footprint))
    return false;
  /* For `own[i] ? u[i] : 0`, a compiler loads all of an array whose size it knows. */
  if (!buffer_private(buffer)->argument.on_heap && instruction_loads_for_a_choice(context))
    return true;
  bool is_deep_inside = footprint_is_dense(&footprint) && footprint.low <= page - COMPARED_BYTES &&
                        page + (int64_t)page_bytes() <= footprint.high;
  return !is_deep_inside && (instruction_may_be_idle(context, address) ||
                             is_read_for_its_neighbours(&footprint, address, page, context));
}

/* With the lock. False if the fault is not ours. `is_new` is for window_fault_learn(). */
static bool examine_fault(int64_t address, ucontext_t *context, struct violation *violation,
                          bool *is_new) {
  static THREAD_LOCAL uint64_t retried;
  struct range byte = {address, address + 1};
  int64_t page = range_outer_pages(byte).low;
  if (!protection_has_key_on(byte) && !protection_covers(byte)) {
    /* Another thread may have lifted the protection since. Then trying again works. */
    bool changed = retried != protection_generation();
    retried = protection_generation();
    return changed;
  }
  *violation = violation_find(byte, instruction_access(context), true);
  if (violation->buffer && is_harmless(violation->buffer, address, page, context))
    violation->buffer = 0;
  *is_new = !violation->buffer && !window_fault_log(address, context);
  if (!violation->buffer && !*is_new && !begin_step(address, page, context))
    watch_give_up_page(page, MPIDBG_LAPSE_NEIGHBOURS);
  return true;
}

bool fault_claim(const siginfo_t *info, ucontext_t *context) {
  int64_t address = (int64_t)(uintptr_t)info->si_addr;
  bool may_be_ours = (info->si_code == SEGV_ACCERR || info->si_code == SEGV_BY_PROTECTION_KEY) &&
                     !watch_is_forked();
  struct violation violation = {0};
  bool is_new = false;
  bool trapping = syscall_trap_set(false);
  protection_open_keys(true);
  if (may_be_ours && self.locked) {
    /* The shim, on its way to lifting the protections, has touched a protected page of its stack.
     */
    may_be_ours = protection_covers((struct range){address, address + 1});
    if (may_be_ours)
      protection_open_page(range_outer_pages((struct range){address, address + 1}).low);
  } else if (may_be_ours) {
    state_lock();
    address = instruction_address(context, address);
    may_be_ours = examine_fault(address, context, &violation, &is_new);
    state_unlock();
  }
  if (violation.buffer)
    violation_report(&violation, context);
  else if (is_new)
    window_fault_learn(address, context);
  else
    syscall_trap_set(trapping);
  return may_be_ours;
}

static struct violation end_step(struct watch_thread *thread) {
  struct step step = thread->step;
  bool disturbed = step.generation != protection_generation();
  thread->step = (struct step){0};
  if (disturbed && protection_covers(step.written))
    protection_open_page(range_outer_pages(step.written).low);
  struct violation violation = find_changed(&step);
  for (unsigned i = 0; i < step.opened; i++)
    protection_close_page(step.pages[i]);
  if (step.opened)
    budget_spend_stepping(step.began);
  if (step.is_system_call) {
    bool was_untraced = !thread->traced;
    thread->traced = !watching.is_over;
    if (watched_count() && (disturbed || was_untraced))
      watch_refresh();
    tails_raise(true);
  }
  return violation;
}

bool fault_claim_end_of_step(const siginfo_t *info, ucontext_t *context) {
  struct watch_thread *thread = self.watch;
  if (info->si_code != TRAP_TRACE || !thread)
    return false;
  struct violation violation = {0};
  bool trapping = syscall_trap_set(false) || thread->step.is_system_call;
  instruction_set_stepping(context, false);
  protection_open_keys(true);
  if (!self.locked && !watch_is_forked()) {
    state_lock();
    violation = end_step(thread);
    state_unlock();
  }
  if (violation.buffer)
    violation_report(&violation, context);
  else
    syscall_trap_set(trapping);
  return true;
}
