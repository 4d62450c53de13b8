#include "watch/setup.h"

#include "base/job.h"
#include "base/launcher.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/process.h"
#include "heap/allocator.h"
#include "heap/fenced_allocator.h"
#include "signals/actions.h"
#include "signals/dispatcher.h"
#include "signals/syscall_trap.h"
#include "watch/fault.h"
#include "watch/fence_fault.h"
#include "watch/instruction.h"
#include "watch/page_protection.h"
#include "watch/tails.h"
#include "watch/traced_calls.h"
#include "watch/watch.h"

#include <pthread.h>

static bool is_prepared;
static pthread_key_t thread_end;

static bool claim(const siginfo_t *info, ucontext_t *context) {
  switch (info->si_signo) {
  case SIGSEGV:
    return fence_fault_claim(info, context) || fault_claim(info, context);
  case SIGTRAP:
    if (!fault_claim_end_of_step(info, context))
      return false;
    fence_fault_end_step(context);
    return true;
  default:
    return traced_call_claim(info, context);
  }
}

static void suspend(struct signal_client_state *state) {
  fence_fault_forget_step();
  watch_suspend_for_handler(state);
}

static const struct signal_client client = {
    .claim = claim, .suspend = suspend, .resume = watch_resume_after_handler};

static bool may_use(const char *means) {
  const char *unwanted = option_value(OPTION_WATCH_WITHOUT);
  return !unwanted || !strstr(unwanted, means);
}

static void adopt_thread(void) {
  watch_thread_create(STEPPING_IS_POSSIBLE && may_use("steps"));
  if (self.watch)
    pthread_setspecific(thread_end, self.watch);
}

/* glibc blocks all signals for the end of a thread, which can never be traced again. */
static void end_thread(void *thread) {
  bool paused = watch_pause();
  ((struct watch_thread *)thread)->is_ending = true;
  if (paused)
    watch_resume();
}

/* The kernel does not pass the trap on to a child, which may yet become a rank. */
static void renew_trap(void) {
  if (self.syscall_selector && !mpidbg_state)
    syscall_trap_init(self.syscall_selector, actions_restorer());
}

void watch_prepare_process(void) {
  static atomic_flag tried = ATOMIC_FLAG_INIT;
  clients_register(SIGNAL_CLIENT_WATCH, &client);
  if (job_level() < MPIDBG_LEVEL_WATCH || process_is_under_valgrind() ||
      atomic_flag_test_and_set(&tried))
    return;
  /* A thread that is older than a key could not even read a send buffer. */
  if (may_use("keys") && process_thread_count() == 1 && protection_allocate_keys())
    watching.means |= MPIDBG_MEANS_KEYS;
  pthread_key_create(&thread_end, end_thread);
  dispatcher_intercept(SIGNAL_CLIENT_WATCH, SIGNAL_BIT(SIGSEGV));
  if (STEPPING_IS_POSSIBLE) {
    instructions_init();
    dispatcher_intercept(SIGNAL_CLIENT_WATCH, SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));
  }
  actions_relay_all();
  adopt_thread();
  if (self.syscall_selector)
    watching.means |= MPIDBG_MEANS_STEPS;
  is_prepared = true;
}

/* Not as part of the preparation, which another library's constructor may bring about before the
 * allocator's hook is there. */
static void prepare_with_fences(void) {
  watch_prepare_process();
  if (!is_prepared || !allocator.padding || fences_are_on)
    return;
  pthread_atfork(NULL, NULL, renew_trap);
  fenced_look_for_other_entries();
  fences_start();
}

/* Blocks are allocated and overrun before MPI_Init too. */
__attribute__((constructor)) static void prepare_early(void) {
  if (allocator.padding && job_level() == MPIDBG_LEVEL_WATCH && !option_is_set(OPTION_HELD_START) &&
      launcher_looks_like_a_rank())
    prepare_with_fences();
}

void watch_init(void) {
  prepare_with_fences();
  fences_publish();
  if (fences_are_on)
    tails_start();
  header->watch.means = watching.means;
  header->control.by_site = option_is_set(OPTION_WATCH_BY_SITE);
  header->control.generation = level == MPIDBG_LEVEL_WATCH;
}

bool watch_wants_threads(void) { return is_prepared && !watching.is_over; }

size_t watch_adopt_new_thread(void) {
  if (!watch_wants_threads())
    return 0;
  adopt_thread();
  if (watch_pause())
    watch_resume();
  return 2 * THREAD_BLOCK_BYTES + page_bytes();
}
