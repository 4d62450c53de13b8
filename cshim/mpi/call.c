#include "mpi/call.h"

#include "calls.h"
#include "mpi/calling_thread.h"
#include "mpi/events.h"
#include "stack/python.h"
#include "stack/site.h"
#include "stack/site_cache.h"

static struct mpidbg_call *latest(void) {
  return &self.record->history[self.record->calls % MPIDBG_HISTORY];
}

/* After a jump, the seal may lie untouched in a later and larger frame. */
bool call_is_within(const struct call *call, const struct call *outer) {
  enum { LARGEST_FRAME = 1 << 12 };
  return (uintptr_t)call < (uintptr_t)outer && outer->seal == ~(uintptr_t)outer &&
         (uintptr_t)outer->return_slot - (uintptr_t)outer < LARGEST_FRAME &&
         *outer->return_slot == outer->pc;
}

bool call_is_nested(const struct call *call) { return call_is_within(call, self.call); }

/* A callback that ends in a tail call leaves MPI as the caller. */
static bool runs_attribute_callbacks(unsigned id) {
  return id == CALL_Comm_free || id == CALL_Comm_disconnect || id == CALL_Comm_dup ||
         id == CALL_Comm_dup_with_info || id == CALL_Comm_idup || id == CALL_Type_free;
}

bool call_is_mpis(const struct call *call) {
  return (int64_t)call->pc >= mpi.code.low && (int64_t)call->pc < mpi.code.high &&
         !(self.call && runs_attribute_callbacks(self.call->record->call));
}

static __attribute__((noinline)) bool is_nested(const struct call *call) {
  if (call_is_nested(call))
    return true;
  change_begin();
  latest()->state = MPIDBG_CALL_ABANDONED;
  on_call_abandoned();
  change_end();
  return false;
}

static struct mpidbg_call *begin_record(unsigned id, unsigned traits, uint32_t site) {
  struct mpidbg_call *record = latest();
  /* A polling loop would push everything else out of the history. */
  if (traits & CALL_POLLS && record->state == MPIDBG_CALL_EMPTY && record->site == site &&
      record->call == id && self.record->calls) {
    record_begin(&record->sequence);
    record->repeats++;
  } else {
    uint64_t number = self.record->calls + 1;
    record = &self.record->history[number % MPIDBG_HISTORY];
    record_begin(&record->sequence);
    record->call = id;
    record->site = site;
    record->number = number;
    record->repeats = 0;
  }
  record->state = MPIDBG_CALL_RUNNING;
  record->request = 0;
  record->request_count = 0;
  return record;
}

static void clear_arguments(struct mpidbg_arguments *arguments) {
  memset(arguments, 0, offsetof(struct mpidbg_arguments, send));
  arguments->send.has = arguments->recv.has = 0;
}

bool call_open(struct call *call) {
  if (UNLIKELY(self.locked) || (UNLIKELY(self.call) && is_nested(call)) ||
      (UNLIKELY(!self.record) && !calling_thread_adopt()))
    return false;
  call->seal = ~(uintptr_t)call;
  self.call = call;
  self.idle_trace = NULL;
  return true;
}

void call_begin_at(struct call *call, unsigned id, unsigned traits, uint32_t site) {
  call->traits = traits;
  call->plan = NULL;
  call->comm = call->buffer_count = 0;
  if (!(traits & (CALL_SENDS | CALL_RECEIVES | CALL_POLLS)))
    call->share = (struct share){0};
  if (!(traits & CALL_POLLS))
    change_announce();
  call->record = begin_record(id, traits, site);
}

void call_begin(struct call *call, unsigned id, unsigned traits) {
  call->trace = site_cache_trace(call->pc, (uintptr_t)call);
  uint32_t site = python_present ? site_with_python(call->trace->site) : call->trace->site;
  state_lock();
  call_begin_at(call, id, traits, site);
  clear_arguments(&call->record->arguments);
}

bool call_enter(struct call *call, unsigned id, unsigned traits) {
  if (!call_open(call))
    return false;
  call_begin(call, id, traits);
  return true;
}

bool call_repeats_poll(const struct call *call, unsigned id) {
  return self.idle_trace && site_cache_confirms(self.idle_trace, call->pc, (uintptr_t)call) &&
         self.idle_record->call == id && LIKELY(!threads_are_limited);
}

void call_repeat_poll(struct call *call) {
  call->seal = ~(uintptr_t)call;
  self.call = call;
  call->trace = self.idle_trace;
  self.idle_trace = NULL;
  call->traits = CALL_POLLS;
  call->plan = NULL;
  call->comm = call->buffer_count = 0;
  call->record = self.idle_record;
  call->record->repeats++;
  call->record->state = MPIDBG_CALL_RUNNING;
}

void call_forward(struct call *call) {
  on_call(call);
  call_publish(call);
}

void call_publish(struct call *call) {
  struct mpidbg_call *record = call->record;
  record_end(&record->sequence);
  self.record->calls = record->number;
  if (call->traits & CALL_POLLS)
    state_unlock();
  else
    change_end();
}

void call_leave(struct call *call, enum mpidbg_call_state state) {
  atomic_thread_fence(memory_order_release);
  call->record->state = state;
  call->seal = 0;
  self.call = NULL;
  if (state == MPIDBG_CALL_EMPTY && !python_present && !header->steering) {
    self.idle_trace = call->trace;
    self.idle_record = call->record;
  }
}

static struct mpidbg_call suspended; /* only MPI_Finalize ever is */

void call_suspend(struct call *call) {
  suspended = *call->record;
  call_leave(call, MPIDBG_CALL_RETURNED);
}

void call_reenter(struct call *call) {
  call->seal = ~(uintptr_t)call;
  self.call = call;
  self.idle_trace = NULL;
  if (self.record->calls == suspended.number) {
    call->record->state = MPIDBG_CALL_RUNNING;
    return;
  }
  call->record = begin_record(suspended.call, 0, suspended.site);
  clear_arguments(&call->record->arguments);
  change_begin();
  call_forward(call);
}
