/* Calls from a thread, or from two at once, that the provided thread level does not allow. */
#include "calls.h"
#include "mpi/calling_thread.h"
#include "mpi/events.h"
#include "mpi/invocation.h"
#include "mpi/session.h"
#include "record/observation.h"

enum rule {
  RULE_NONE,
  RULE_MAIN_THREAD,
  RULE_ONE_AT_A_TIME,
  RULE_UNKNOWN, /* each of several sessions has its own, and a call does not say whose it is */
};

static enum rule rule;
static struct mpidbg_thread_levels levels;
static uint32_t opening_site;
/* NULL once they have ended. `holder` has entered MPI last, or has not left it since. */
static const struct mpidbg_thread *main_thread, *holder;
static bool has_had_guests;

static enum mpidbg_thread_level level_of(int value) {
  if (value >= MPI_THREAD_SERIALIZED)
    return value >= MPI_THREAD_MULTIPLE ? MPIDBG_THREAD_MULTIPLE : MPIDBG_THREAD_SERIALIZED;
  return value >= MPI_THREAD_FUNNELED ? MPIDBG_THREAD_FUNNELED : MPIDBG_THREAD_SINGLE;
}

static bool is_init(unsigned call) { return call == CALL_Init || call == CALL_Init_thread; }

static enum rule rule_after(const struct call *opening, int provided) {
  if (provided >= MPI_THREAD_MULTIPLE || level < MPIDBG_LEVEL_CHECK)
    return RULE_NONE;
  /* Libraries take their locks for all sessions if any needs them. */
  if (session_has_world() + session_count() > 1)
    return rule == RULE_NONE ? RULE_NONE : RULE_UNKNOWN;
  bool has_main_thread = is_init(opening->record->call);
  return has_main_thread && provided < MPI_THREAD_SERIALIZED ? RULE_MAIN_THREAD
                                                             : RULE_ONE_AT_A_TIME;
}

SUBSCRIBER(thread_level, on_mpi_opened)(const struct call *call, int required, int provided) {
  state_lock();
  rule = rule_after(call, provided);
  levels = (struct mpidbg_thread_levels){level_of(required), level_of(provided),
                                         !is_init(call->record->call)};
  opening_site = call->record->site;
  has_had_guests |= main_thread && main_thread != self.record;
  main_thread = holder = self.record;
  threads_are_limited = has_had_guests && rule != RULE_NONE;
  state_unlock();
}

SUBSCRIBER(thread_level, on_thread_adopted)(void) {
  has_had_guests |= opening_site && !self.is_mpi_thread;
  threads_are_limited = has_had_guests && rule != RULE_NONE;
}

SUBSCRIBER(thread_level, on_thread_ended)(void) {
  if (main_thread == self.record)
    main_thread = NULL;
  if (holder == self.record)
    holder = NULL;
}

/* MPI_Abort ends the job anyway, from whichever thread has met the trouble. */
static bool is_for_any_thread(unsigned call) {
#ifdef HAVE_MPI_Session_init
  if (call == CALL_Session_init)
    return true;
#endif
  return call == CALL_Abort || is_init(call);
}

static const struct mpidbg_call *latest_of(const struct mpidbg_thread *thread) {
  return &thread->history[thread->calls % MPIDBG_HISTORY];
}

/* A call is marked as over before it returns, so the program's own locks order that mark too. */
static bool is_in_mpi(const struct mpidbg_thread *thread) {
  const struct mpidbg_call *latest = latest_of(thread);
  return __atomic_load_n(&latest->state, __ATOMIC_RELAXED) == MPIDBG_CALL_RUNNING &&
         !is_for_any_thread(latest->call);
}

static void report(enum mpidbg_observation_kind kind, struct mpidbg_operation posted,
                   const struct mpidbg_thread *other) {
  struct mpidbg_observation seen = {.kind = kind, .site = opening_site, .posted = posted};
  seen.details.wrong_thread = levels;
  if (other) /* without its arguments, whose objects may be gone */
    seen.current =
        (struct mpidbg_operation){.call = latest_of(other)->call, .site = latest_of(other)->site};
  observation_report(&seen);
}

static __attribute__((noinline)) void examine(const struct call *call) {
  if (self.is_mpi_thread || is_for_any_thread(call->record->call) || call_is_mpis(call))
    return;
  if (rule == RULE_UNKNOWN) {
    if (self.record != main_thread)
      note_gap(MPIDBG_GAP_THREAD_LEVELS);
    return;
  }
  if (rule == RULE_MAIN_THREAD && self.record != main_thread)
    report(MPIDBG_OBSERVED_WRONG_THREAD, operation_of_call(call, MPIDBG_ROLE_SEND), main_thread);
  if (holder && holder != self.record && is_in_mpi(holder))
    report(MPIDBG_OBSERVED_CONCURRENT_CALLS, operation_of_call(call, MPIDBG_ROLE_SEND), holder);
  else
    holder = self.record;
}

SUBSCRIBER(thread_level, on_call)(const struct call *call) {
  if (UNLIKELY(threads_are_limited))
    examine(call);
}

/* A light call that makes or frees a handle changes MPI's tables. Infos are for any thread. */
SUBSCRIBER(thread_level, on_arguments)(struct invocation *invocation) {
  const struct parameters *parameters = parameters_of(invocation);
  if (LIKELY(self.record == main_thread) || rule != RULE_MAIN_THREAD || invocation->call->record ||
      invocation->is_nested || self.is_mpi_thread || !parameters->changes_handles ||
      parameters->handles[0].kind == MPIDBG_HANDLE_INFO || call_is_mpis(invocation->call))
    return;
  uint32_t site = invocation_site(invocation);
  report(MPIDBG_OBSERVED_WRONG_THREAD,
         (struct mpidbg_operation){.call = invocation->id, .site = site}, main_thread);
}
