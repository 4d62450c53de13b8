#include "watch/fence_fault.h"

#include "base/lock.h"
#include "base/memory.h"
#include "heap/blocks.h"
#include "heap/fence_share.h"
#include "heap/redzone.h"
#include "signals/actions.h"
#include "signals/syscall_trap.h"
#include "stack/unwind.h"
#include "watch/debugger.h"
#include "watch/instruction.h"
#include "watch/tails.h"
#include "watch/watch.h"

enum { LONGEST_STEP = 100000 }; /* nanoseconds */

static THREAD_LOCAL struct fence_step {
  enum { NOTHING, STORE, FILL, NEW_HANDLER } kind;
  bool knows_red_zone;
  struct tail tail; /* of a fill, only its block */
  uintptr_t pc;
  int64_t began;
  unsigned char red_zone[MPIDBG_PADDING];
} step;

/* Afterwards nothing guards the block, so that the instruction can go ahead. */
static void report(struct fenced block, size_t offset, ucontext_t *context) {
  bool paused = watch_pause();
  struct stack stack;
  stack_take_at(&stack, context, false);
  if (redzone_report_write(block.start, offset, &stack, debugger_holds_without_state()))
    debugger_stop_at_overrun();
  tail_remove(block.start);
  fence_abandon(block.start);
  if (paused)
    watch_resume_to(context);
}

/* Through the kernel, since a watched buffer may have made the page unreadable. */
static bool fetch_red_zone(unsigned char *copy, struct fenced block) {
  return memory_fetch(copy, (uintptr_t)block.start + block.bytes, MPIDBG_PADDING);
}

/* The first byte of the red zone that the step has changed, or MPIDBG_PADDING. */
static size_t first_change(const struct fence_step *ended) {
  unsigned char now[MPIDBG_PADDING];
  size_t at = ended->knows_red_zone && fetch_red_zone(now, ended->tail.block) ? 0 : MPIDBG_PADDING;
  while (at < MPIDBG_PADDING && now[at] == ended->red_zone[at])
    at++;
  return at;
}

/* With the lock. */
static void begin_store(struct tail tail, ucontext_t *context) {
  if (step.kind == STORE) /* a scatter, or the tail was raised before the step could run */
    tail_end_step(step.tail);
  if (header->control.debugger || !self.watch) {
    tails_lower();
    tails_note_lapse(MPIDBG_BREACH_SLACK);
    return;
  }
  tail_begin_step(tail);
  step = (struct fence_step){STORE, .tail = tail, .pc = context_pc(context), .began = share_now()};
  step.knows_red_zone = fetch_red_zone(step.red_zone, tail.block);
  instruction_set_stepping(context, true);
}

/* Another thread may have lowered it since. Then trying again works. */
static bool may_have_come_late(void) {
  static THREAD_LOCAL uint64_t retried;
  uint64_t before = retried;
  retried = fences_generation() + tails_generation();
  return retried != before;
}

static bool claim_tail(uintptr_t address, ucontext_t *context) {
  if (!header || watch_is_forked() || self.locked)
    return false;
  bool was_trapping = syscall_trap_set(false);
  state_lock();
  struct tail tail = tail_around(address);
  size_t offset = address - (uintptr_t)tail.block.start;
  /* The address of a masked store need not be that of a lane in use. */
  bool is_past = tail.block.memory && offset >= tail.block.bytes && !instruction_is_masked(context);
  if (tail.is_up && !is_past)
    begin_store(tail, context);
  state_unlock();
  syscall_trap_set(was_trapping);
  if (is_past)
    report(tail.block, offset, context);
  return is_past || tail.is_up;
}

bool fence_fault_claim(const siginfo_t *info, ucontext_t *context) {
  uintptr_t address = (uintptr_t)info->si_addr;
  if (!fences_are_on || info->si_code != SEGV_ACCERR || instruction_access(context) == ACCESS_READ)
    return false;
  struct fenced block = fenced_behind(address);
  if (!block.memory)
    return claim_tail(address, context) || may_have_come_late();
  /* MPI may be filling the buffer of any earlier call, which the check of its count names. */
  if (self.call || self.is_mpi_thread) {
    fence_abandon(block.start);
    return true;
  }
  uintptr_t first = instruction_is_masked(context) ? address & -page_bytes() : address;
  report(block, first - (uintptr_t)block.start, context);
  return true;
}

/* read() often asks for more than it gets, so only the red zone can tell. */
static void begin_fill(struct range filled) {
  struct block around = block_around(filled.low, false);
  if (!around.bytes || filled.high <= (int64_t)(around.start + around.bytes))
    return;
  struct fenced block = fenced_at((const void *)around.start);
  if (block.memory) {
    step = (struct fence_step){FILL, .tail.block = block};
    step.knows_red_zone = fetch_red_zone(step.red_zone, block);
    fence_lower(block.start);
  }
}

void fence_fault_before_call(int number, const int64_t arguments[6], bool is_stepped) {
  struct range pins[MOST_PINS] = {0};
  enum system_call_effect effect = system_call_effect(number, arguments);
  step.kind = NOTHING; /* gdb may have taken the end of the last one */
  if (effect == CALL_MAPS || effect == CALL_ONLY_MAPS)
    fences_make_way_for_mapping();
  if (is_stepped && system_call_examine(number, arguments, pins) == CALL_FILLS)
    begin_fill(pins[0]);
  if (is_stepped && effect == CALL_SETS_HANDLER && watching.has_tails)
    step.kind = NEW_HANDLER;
}

void fence_fault_forget_step(void) {
  struct fence_step ended = step;
  step.kind = NOTHING;
  if (ended.kind == FILL)
    fence_raise(ended.tail.block.start);
  if (ended.kind == STORE && !self.locked) {
    bool was_trapping = syscall_trap_set(false);
    state_lock();
    tail_end_step(ended.tail);
    state_unlock();
    syscall_trap_set(was_trapping);
  }
}

/* As first_change(). The store may have told another thread to free the block. */
static size_t end_store(const struct fence_step *ended) {
  /* Our clock misses the kernel's way into the first handler and out of the second. */
  share_spend(2 * (share_now() - ended->began), LONGEST_STEP);
  state_lock();
  size_t changed = tail_end_step(ended->tail) ? first_change(ended) : MPIDBG_PADDING;
  tails_raise(true);
  state_unlock();
  return changed;
}

/* One that was set past our sigaction() would run with the tails up, and may block our signals. */
static void give_way_to_handler(void) {
  state_lock();
  tails_stop();
  tails_note_lapse(MPIDBG_BREACH_MEMORY);
  watch_stop_tracing(true);
  state_unlock();
}

void fence_fault_end_step(ucontext_t *context) {
  if (step.kind == NOTHING || self.locked)
    return;
  struct fence_step ended = step;
  size_t changed = MPIDBG_PADDING;
  bool was_trapping = syscall_trap_set(false);
  step.kind = NOTHING;
  if (ended.kind == STORE) {
    changed = end_store(&ended);
  } else if (ended.kind == FILL) {
    changed = first_change(&ended);
    fence_raise(ended.tail.block.start);
  } else if (!actions_are_all_relayed()) {
    give_way_to_handler();
    was_trapping = false;
  }
  syscall_trap_set(was_trapping);
  if (changed < MPIDBG_PADDING) {
    uintptr_t next = context_pc(context);
    context_set_pc(context, ended.pc ? ended.pc : next); /* for the stack, and for a debugger */
    report(ended.tail.block, ended.tail.block.bytes + changed, context);
    context_set_pc(context, next);
  }
}
