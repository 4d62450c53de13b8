#include "watch/fault.h"

#include "base/memory.h"
#include "check/checks.h"
#include "record/debugger.h"
#include "record/observation.h"
#include "record/request.h"
#include "signals/dispatcher.h"
#include "signals/instruction.h"
#include "stack/site.h"
#include "watch/budget.h"
#include "watch/page_protection.h"
#include "watch/system_calls.h"
#include "watch/watch.h"
#include "watch/watched_buffer.h"

#include <errno.h>

enum { BY_USER_DISPATCH = 2, BY_PROTECTION_KEY = 4 }; /* values of si_code */

struct hit {
  uint32_t buffer; /* 0: none */
  enum access access;
  int64_t byte;
  bool exact; /* the instruction has not run yet */
  uint64_t request;
};

static struct hit find_hit(struct range range, enum access access, bool exact) {
  struct hit hit = {.access = access, .exact = exact};
  if (!self.call && !self.is_mpi_thread)
    hit.buffer = watched_find_violation(range, access != ACCESS_READ, &hit.byte);
  if (hit.buffer)
    hit.request = request_at(buffer_at(hit.buffer)->request)->number;
  return hit;
}

static uint32_t record(const struct hit *hit, uint32_t site) {
  static const enum mpidbg_observation_kind kinds[] = {[ACCESS_READ] = MPIDBG_OBSERVED_READ,
                                                       [ACCESS_WRITE] = MPIDBG_OBSERVED_WRITTEN,
                                                       [ACCESS_UNKNOWN] = MPIDBG_OBSERVED_ACCESSED};
  struct footprint footprint;
  bool is_send = buffer_at(hit->buffer)->role == MPIDBG_ROLE_SEND;
  struct mpidbg_observation seen =
      observation_of_buffer(kinds[is_send ? ACCESS_WRITE : hit->access], hit->buffer, site);
  if (buffer_footprint(hit->buffer, &footprint))
    seen.details.accessed.offset = hit->byte - footprint.low;
  buffer_mark_faulty(hit->buffer);
  return observation_report(&seen);
}

static bool may_be_mpis_doing(const struct stack *stack, uint32_t buffer) {
  /* A reduction's function may hand its work to other threads, whose keys are closed. */
  bool has_function = request_at(buffer_at(buffer)->request)->arguments.op == MPIDBG_OP_USER;
  /* Calls that we do not wrap are local, but nothing forbids MPI to make progress in them. */
  return (has_function && watch_has_others_paused()) ||
         stack_passes_through(stack, mpi.code.low, mpi.code.high);
}

/* Without the lock. The buffer is unguarded afterwards, so the instruction can go ahead. */
static void report(const struct hit *hit, void *context) {
  watch_pause();
  uintptr_t pc = instruction_pc(context);
  struct stack stack;
  stack_take(&stack, pc);
  uint32_t site = site_with_python(site_of_stack(&stack, hit->exact));
  const struct trace *trace = site_cache_trace(pc, instruction_sp(context));
  uint32_t seen = 0;
  state_lock();
  /* Another thread may have made the same mistake in the meantime. */
  if (buffer_private(hit->buffer)->watch_slot &&
      request_at(buffer_at(hit->buffer)->request)->number == hit->request) {
    if (may_be_mpis_doing(&stack, hit->buffer))
      watched_note_lapse(MPIDBG_LAPSE_MEMORY, (struct range){hit->byte, hit->byte + 1}, false);
    else if (!check_scope(hit->buffer, trace, site))
      seen = record(hit, site);
    watched_remove(hit->buffer);
  }
  state_unlock();
  if (seen)
    debugger_stop_at(seen);
  watch_resume_to(context);
}

static bool begin_step(int64_t address, int64_t page, void *context) {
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
static struct hit find_changed(const struct step *step) {
  struct hit hit = {0};
  for (int64_t at = step->written.low; at < step->written.high && !hit.buffer; at++)
    if (*(const char *)at != step->before[at - step->written.low])
      hit = find_hit((struct range){at, at + 1}, ACCESS_WRITE, false);
  return hit.buffer && buffer_at(hit.buffer)->role == MPIDBG_ROLE_SEND ? hit : (struct hit){0};
}

/* Compilers load a whole vector for the sake of some lanes, which may be the neighbours' alone. */
static bool is_read_for_its_neighbours(const struct footprint *footprint, int64_t address,
                                       int64_t page, const void *context) {
  int64_t width =
      instruction_access(context) == ACCESS_READ ? instruction_vector_bytes(context) : 0;
  /* At the start of a page, the load may have begun on the one before. */
  int64_t first = address == page && width ? address - width + 1 : address;
  for (int64_t at = first; at < address + width; at++)
    if (!footprint_touches(footprint, at, at + 1))
      return true;
  return false;
}

static bool is_harmless(uint32_t buffer, int64_t address, int64_t page, const void *context) {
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

/* With the lock. False if the fault is not ours. */
static bool examine_fault(int64_t address, void *context, struct hit *hit) {
  static _Thread_local uint64_t retried __attribute__((tls_model("initial-exec")));
  struct range byte = {address, address + 1};
  int64_t page = range_outer_pages(byte).low;
  if (!protection_has_key_on(byte) && !protection_covers(byte)) {
    /* Another thread may have lifted the protection since. Then trying again works. */
    bool changed = retried != protection_generation();
    retried = protection_generation();
    return changed;
  }
  *hit = find_hit(byte, instruction_access(context), true);
  if (hit->buffer && is_harmless(hit->buffer, address, page, context))
    hit->buffer = 0;
  if (!hit->buffer && !begin_step(address, page, context))
    watch_give_up_page(page, MPIDBG_LAPSE_NEIGHBOURS);
  return true;
}

static void on_fault(int number, siginfo_t *info, void *context) {
  int64_t address = (int64_t)(uintptr_t)info->si_addr;
  bool may_be_ours =
      (info->si_code == SEGV_ACCERR || info->si_code == BY_PROTECTION_KEY) && !watch_is_forked();
  bool trapping = self.watch && self.watch->selector;
  int saved_errno = errno;
  struct hit hit = {0};
  watcher_trap_calls(false);
  protection_open_keys(true);
  if (may_be_ours && self.locked) {
    /* The shim, on its way to lowering the shield, and on a stack page that is behind it. */
    may_be_ours = protection_covers((struct range){address, address + 1});
    if (may_be_ours)
      protection_open_page(range_outer_pages((struct range){address, address + 1}).low);
  } else if (may_be_ours) {
    state_lock();
    may_be_ours = examine_fault(instruction_address(context, address), context, &hit);
    state_unlock();
  }
  if (hit.buffer)
    report(&hit, context);
  else
    watcher_trap_calls(trapping);
  errno = saved_errno;
  if (!may_be_ours)
    signals_deliver(number, info, context);
}

static struct hit end_step(struct watch_thread *thread) {
  struct step step = thread->step;
  bool disturbed = step.generation != protection_generation();
  thread->step = (struct step){0};
  if (disturbed && protection_covers(step.written))
    protection_open_page(range_outer_pages(step.written).low);
  struct hit hit = find_changed(&step);
  for (unsigned i = 0; i < step.opened; i++)
    protection_close_page(step.pages[i]);
  if (step.opened)
    budget_spend_stepping(step.began);
  if (step.is_system_call) {
    bool was_untraced = !thread->traced;
    thread->traced = !watch_is_over();
    if (watched_count() && (disturbed || was_untraced))
      watch_refresh();
  }
  return hit;
}

static void on_trap(int number, siginfo_t *info, void *context) {
  struct watch_thread *thread = self.watch;
  if (info->si_code != TRAP_TRACE || !thread) {
    signals_deliver(number, info, context);
    return;
  }
  bool trapping = thread->selector || thread->step.is_system_call;
  int saved_errno = errno;
  struct hit hit = {0};
  watcher_trap_calls(false);
  instruction_set_stepping(context, false);
  protection_open_keys(true);
  if (!self.locked && !watch_is_forked()) {
    state_lock();
    hit = end_step(thread);
    state_unlock();
  }
  if (hit.buffer)
    report(&hit, context);
  else
    watcher_trap_calls(trapping);
  errno = saved_errno;
}

/* With the lock. Lets the call through, and arranges to hear of its end where that is safe. */
static struct hit admit_call(struct watch_thread *thread, int number, const int64_t arguments[6],
                             void *context) {
  struct step *step = &thread->step;
  struct hit hit = {0};
  step->generation = protection_generation();
  enum system_call kind = system_call_examine(number, arguments, step->pins);
  if (kind == CALL_DRAINS)
    hit = find_hit(step->pins[0], ACCESS_READ, true);
  /* read() often asks for more than it gets, so only its first byte is sure to be written. */
  if (kind == CALL_FILLS && step->pins[0].low < step->pins[0].high)
    hit = find_hit((struct range){step->pins[0].low, step->pins[0].low + 1}, ACCESS_WRITE, true);
  if (kind == CALL_IS_OPAQUE)
    watch_stop_tracing(false);
  struct range parts[MOST_PINS];
  for (int i = 0, count = system_call_gathers(number, arguments, parts); i < count && !hit.buffer;
       i++)
    hit = find_hit(parts[i], ACCESS_READ, true);
  if (hit.buffer || !watch_follows_calls() || system_call_may_escape(number, arguments)) {
    *step = (struct step){0};
    watch_stop_tracing(!hit.buffer);
    return hit;
  }
  step->is_system_call = true;
  instruction_set_stepping(context, true);
  for (int i = 0; i < MOST_PINS; i++)
    if (protection_covers_edges() && protection_covers(step->pins[i]))
      watch_refresh();
  return hit;
}

static void on_system_call(int number, siginfo_t *info, void *context) {
  if (info->si_code != BY_USER_DISPATCH || !self.watch) {
    signals_deliver(number, info, context);
    return;
  }
  int saved_errno = errno;
  int64_t arguments[6];
  watcher_trap_calls(false);
  protection_open_keys(true);
  instruction_restart_call(context, info->si_syscall, arguments);
  if (self.locked)
    return; /* the shim's own, as it sets up for MPI_Init, after which calls are trapped again */
  state_lock();
  struct hit hit = admit_call(self.watch, info->si_syscall, arguments, context);
  state_unlock();
  if (hit.buffer)
    report(&hit, context);
  errno = saved_errno;
}

void faults_install(bool everything) {
  signals_take(SIGSEGV, on_fault);
  if (!everything)
    return;
  if (STEPPING_IS_POSSIBLE) {
    instructions_init();
    signals_take(SIGTRAP, on_trap);
    signals_take(SIGSYS, on_system_call);
  }
  signals_relay_all();
}
