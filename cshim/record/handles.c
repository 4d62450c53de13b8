#include "record/handles.h"

#include "base/memory.h"
#include "base/options.h"
#include "mpi/bypassed_calls.h"
#include "mpi/events.h"
#include "record/observation.h"
#include "record/request.h"
#include "types/datatype.h"
#include "types/typemap.h"

THREAD_LOCAL int unconverted_handles[MPIDBG_HANDLE_COUNT];

static bool is_open;
static bool has_lost_count; /* so a handle that seems new may not be */
static THREAD_LOCAL uint64_t freed_by_outermost;
static THREAD_LOCAL uint64_t own_calls; /* the recorded ones that have made or freed a handle */

/* By kind: the latest free, until another call gives the program a null handle. */
static struct reset {
  uintptr_t variable; /* 0 if there is none */
  uint64_t null;      /* what it has put there */
  struct handle handle;
} resets[MPIDBG_HANDLE_COUNT];

static bool are_followed(void) {
  return is_open && level >= MPIDBG_LEVEL_CHECK && !handles_are_bypassed;
}

SUBSCRIBER(handles, on_mpi_opened)(const struct call *call, int required, int provided) {
  (void)call, (void)required, (void)provided;
  state_lock();
  if (!is_open)
    handle_table_forget_freed(); /* an info may have been made while MPI was closed */
  is_open = true;
  state_unlock();
}

static uint64_t progress(void) { return self.record ? self.record->calls - own_calls : 0; }

void handles_finish(void) {
  state_lock();
  if (are_followed())
    references_publish(option_is_set(OPTION_LEAKS), progress());
  is_open = false;
  state_unlock();
}

static uint64_t load(unsigned kind, uintptr_t address) {
  return handle_bytes(kind) == sizeof(uint32_t) ? *(const uint32_t *)address
                                                : *(const uint64_t *)address;
}

/* MPI's own code is the caller after a callback's tail call, and while MPI_Finalize cleans up. */
static bool is_accountable(const struct invocation *invocation) {
  int64_t pc = (int64_t)invocation->call->pc;
  return !invocation->is_nested && !self.is_mpi_thread &&
         (pc < mpi.code.low || pc >= mpi.code.high);
}

static RARE void report(enum mpidbg_observation_kind kind, struct invocation *invocation,
                        struct handle handle, bool is_freeing) {
  struct mpidbg_observation seen = {
      .kind = kind,
      .site = invocation_site(invocation),
      .posted = {.call = handle.made_call, .site = handle.made_site},
      .current = {.call = handle.freed_call, .site = handle.freed_site},
      .details.freed_handle = {handle.kind, is_freeing},
  };
  char name[CALL_NAME_BYTES];
  call_name(invocation->id, name);
  observation_report_symbol(&seen, name);
}

/* Where a Fortran handle is an index into a table, that of a freed object leads to no pointer. */
static const struct handle *find_given(unsigned kind, uint64_t value) {
  if (LIKELY(value))
    return handle_table_find(kind, value);
  int fortran = unconverted_handles[kind];
  unconverted_handles[kind] = 0;
  return fortran > 0 ? handle_table_find_freed(kind, fortran) : NULL;
}

/* Only persistent requests are in the table, so any other may have got the value since. */
static bool is_reissued(unsigned kind, uint64_t value) {
  return kind == MPIDBG_HANDLE_REQUEST &&
         (header->gaps[MPIDBG_GAP_REQUESTS] || request_find(&(MPI_Request){(MPI_Request)value}));
}

/* A null handle does not say where it is from. But the variable of the latest free may still be
 * there, and still be null. */
static RARE void check_null(struct invocation *invocation, struct handle_parameter as) {
  struct reset reset = resets[as.kind];
  int64_t address = (int64_t)reset.variable;
  uint64_t present = 0;
  bool has_returned = address >= self.stack_low && address < (int64_t)invocation->call;
  if (!has_returned && are_followed() && is_accountable(invocation) &&
      memory_fetch(&present, reset.variable, handle_bytes(as.kind)) && present == reset.null)
    report(MPIDBG_OBSERVED_RESET_HANDLE, invocation, reset.handle, as.use == USE_FREES);
  resets[as.kind].variable = 0;
}

void handles_check(struct invocation *invocation, struct handle_parameter as, uint64_t value) {
  if (UNLIKELY(value == resets[as.kind].null) && resets[as.kind].variable)
    check_null(invocation, as);
  const struct handle *handle = find_given(as.kind, value);
  if (!handle || !are_followed())
    return;
  if (handle->references && as.use != USE_FREES)
    references_note_use(handle->references);
  bool needs_commit = as.use >= USE_MOVES && as.use <= USE_MOVES_EITHER;
  if ((handle->state == HANDLE_FREED || (handle->state == HANDLE_UNCOMMITTED && needs_commit)) &&
      is_accountable(invocation) && !is_reissued(as.kind, value))
    report(handle->state == HANDLE_FREED ? MPIDBG_OBSERVED_FREED_HANDLE
                                         : MPIDBG_OBSERVED_UNCOMMITTED,
           invocation, *handle, as.use == USE_FREES);
}

static bool is_significant(const struct invocation *invocation, enum handle_use use) {
  if (use < USE_SENDS || use > USE_MOVES_EITHER)
    return true;
  const struct mpidbg_arguments *arguments = &invocation->call->record->arguments;
  return (use != USE_RECEIVES && arguments->send.has & MPIDBG_HAS_DATA) ||
         (use != USE_SENDS && arguments->recv.has & MPIDBG_HAS_DATA);
}

static inline void check_parameter(struct invocation *invocation,
                                   struct handle_parameter parameter) {
  uintptr_t word = invocation->words[parameter.position];
  if (!parameter.is_list && parameter.use < USE_FREES) {
    uint64_t value = handle_in_word(parameter.kind, word);
    if (is_significant(invocation, parameter.use) && handle_may_matter(parameter.kind, value))
      handles_check(invocation, parameter, value);
    return;
  }
  int64_t count = parameter.is_list ? invocation_number(invocation, 0) : 1;
  for (int64_t i = 0; word && i < count; i++)
    handles_check(invocation, parameter,
                  load(parameter.kind, word + i * handle_bytes(parameter.kind)));
}

static bool can_be_shared(unsigned kind) {
  return kind == MPIDBG_HANDLE_GROUP || kind == MPIDBG_HANDLE_DATATYPE;
}

static void lose_track(struct handle *handle) {
  if (can_be_shared(handle->kind))
    handle_table_set(handle, HANDLE_UNCOUNTED);
  else
    handle_table_remove(handle);
}

static __attribute__((noinline)) void free_one(struct invocation *invocation, unsigned kind,
                                               uintptr_t variable) {
  uint32_t site = invocation->is_nested ? 0 : invocation_site(invocation);
  uint64_t value = load(kind, variable);
  if (!invocation->is_nested)
    freed_by_outermost = handle_key(kind, value);
  struct handle *handle = handle_table_find(kind, value);
  if (!handle || !handle->references)
    return;
  invocation->freed = value;
  references_drop(&handle->references, variable);
  if (!invocation->is_nested) {
    handle->freed_site = site;
    handle->freed_call = invocation->id;
    resets[kind].handle = *handle;
    resets[kind].variable = 0;
  }
  if (handle->references)
    return;
  if (!is_accountable(invocation)) {
    lose_track(handle);
    return;
  }
  handle_table_set(handle, HANDLE_FREED);
  if (kind == MPIDBG_HANDLE_DATATYPE)
    datatype_forget((MPI_Datatype)value);
  else if (kind == MPIDBG_HANDLE_OP)
    on_op_freed();
}

/* ROMIO takes references of its own to the program's handles, and another tool passes the program's
 * call on under its other name. Only a communicator's callbacks make what their call makes. */
static bool is_programs(const struct invocation *invocation) {
  unsigned outer = invocation->call->record ? light_call.id : invocation_outer(invocation->call);
  int64_t pc = (int64_t)invocation->call->pc;
  if (call_parameters[outer].is_for_file && pc >= mpi.code.low && pc < mpi.code.high)
    return false;
  struct handle_parameter first = parameters_of(invocation)->handles[0];
  uintptr_t variable = invocation->words[first.position];
  return outer != invocation->id || first.use != USE_FREES || !variable ||
         handle_key(first.kind, load(first.kind, variable)) != freed_by_outermost;
}

void handles_enter(struct invocation *invocation) {
  const struct parameters *parameters = parameters_of(invocation);
  if (UNLIKELY(!are_followed() || (invocation->is_nested && !parameters->changes_handles)) ||
      (UNLIKELY(invocation->is_nested) && !is_programs(invocation)))
    return;
  invocation->is_followed = true;
  for (unsigned i = 0; i < parameters->handle_count; i++) {
    struct handle_parameter parameter = parameters->handles[i];
    if (parameter.use <= USE_COMMITS && !invocation->is_nested)
      check_parameter(invocation, parameter);
    if (parameter.use == USE_FREES && invocation->words[parameter.position])
      free_one(invocation, parameter.kind, invocation->words[parameter.position]);
  }
}

SUBSCRIBER(handles, on_arguments)(struct invocation *invocation) { handles_enter(invocation); }

void handles_enter_nested(struct invocation *invocation) {
  if (self.locked)
    return;
  invocation->is_nested = true;
  invocation->call->record = NULL;
  state_lock();
  handles_enter(invocation);
  state_unlock();
}

/* Without the lock. */
static int fortran_of(unsigned kind, uint64_t value) {
  static const char *const names[] = {"PMPI_Comm_c2f", "PMPI_Group_c2f",  "PMPI_Type_c2f",
                                      "PMPI_Op_c2f",   "PMPI_Info_c2f",   "PMPI_Win_c2f",
                                      "PMPI_File_c2f", "PMPI_Request_c2f"};
  static MPI_Fint (*converters[MPIDBG_HANDLE_COUNT])(uint64_t);
  if (handle_bytes(kind) == sizeof(MPI_Fint))
    return -1;
  if (!converters[kind])
    converters[kind] = binding_in_library(names[kind]);
  return converters[kind] ? converters[kind](value) : -1;
}

/* Without the lock. Null handles and predefined ones are given out for ever. */
static bool is_constant(struct handle_parameter parameter, uint64_t value) {
  switch (parameter.kind) {
  case MPIDBG_HANDLE_COMM:
    return value == HANDLE_KEY(mpi.comm_null);
  case MPIDBG_HANDLE_GROUP:
    return value == HANDLE_KEY(mpi.group_null) || value == HANDLE_KEY(mpi.group_empty);
  case MPIDBG_HANDLE_DATATYPE:
    return value == HANDLE_KEY(mpi.datatype_null) ||
           (parameter.use == USE_SHARES && typemap_is_predefined((MPI_Datatype)value));
  case MPIDBG_HANDLE_INFO:
    return value == HANDLE_KEY(mpi.info_null);
  case MPIDBG_HANDLE_REQUEST:
    return value == HANDLE_KEY(mpi.request_null);
  default:
    return !value;
  }
}

static void forget(unsigned kind, uint64_t value) {
  struct handle *handle = handle_table_find(kind, value);
  if (handle)
    handle_table_remove(handle);
}

static bool starts_uncommitted(const struct invocation *invocation, struct handle_parameter made) {
  if (made.use != USE_COPIES)
    return made.kind == MPIDBG_HANDLE_DATATYPE && made.use == USE_MAKES;
  const struct handle *original =
      handle_table_find(made.kind, handle_in_word(made.kind, invocation->words[0]));
  return original && original->state == HANDLE_UNCOMMITTED;
}

static void add(struct invocation *invocation, struct handle_parameter made, uintptr_t variable,
                int fortran) {
  struct reference_origin origin = {invocation->is_nested ? 0 : invocation_site(invocation),
                                    invocation->id, made.kind, variable, progress()};
  uint64_t value = load(made.kind, variable);
  bool is_uncommitted = starts_uncommitted(invocation, made);
  struct handle *handle = handle_table_find(made.kind, value);
  if (made.use != USE_SHARES || !handle || handle->state == HANDLE_FREED) {
    if ((handle = handle_table_add(made.kind, value, fortran))) {
      handle->made_site = origin.site;
      handle->made_call = origin.call;
      bool is_unsure = made.use == USE_SHARES && has_lost_count;
      handle_table_set(handle, is_unsure        ? HANDLE_UNCOUNTED
                               : is_uncommitted ? HANDLE_UNCOMMITTED
                                                : HANDLE_LIVE);
    }
  }
  if (handle && invocation->is_nested) {
    lose_track(handle);
  } else if (!handle ||
             (handle->state != HANDLE_UNCOUNTED && !references_add(&handle->references, &origin))) {
    has_lost_count = true;
    note_gap(MPIDBG_GAP_HANDLES);
    forget(made.kind, value);
  }
}

static void settle_one(struct invocation *invocation, struct handle_parameter parameter,
                       uintptr_t variable) {
  uint64_t value = load(parameter.kind, variable);
  bool is_new = parameter.use != USE_COMMITS && parameter.use != USE_LENDS;
  if (is_constant(parameter, value)) {
    if (value == resets[parameter.kind].null)
      __atomic_store_n(&resets[parameter.kind].variable, 0, __ATOMIC_RELAXED);
    return;
  }
  int fortran = is_new && !invocation->is_nested ? fortran_of(parameter.kind, value) : -1;
  state_lock();
  struct handle *handle = is_new ? NULL : handle_table_find(parameter.kind, value);
  if (is_new)
    add(invocation, parameter, variable, fortran);
  else if (handle && parameter.use == USE_LENDS)
    handle_table_remove(handle);
  else if (handle && handle->state == HANDLE_UNCOMMITTED)
    handle_table_set(handle, HANDLE_LIVE);
  state_unlock();
}

/* Null is a legal info and a legal request. */
static void note_reset(unsigned kind, uintptr_t variable) {
  if (kind == MPIDBG_HANDLE_INFO || kind == MPIDBG_HANDLE_REQUEST)
    return;
  state_lock();
  struct reset *reset = &resets[kind];
  if (!reset->null)
    *handle_suspects(handle_key(kind, load(kind, variable))) |= 1U << 31; /* for good */
  reset->variable = variable;
  reset->null = load(kind, variable);
  state_unlock();
}

/* It may or may not be gone. */
static void take_back_free(unsigned kind, uint64_t value) {
  state_lock();
  struct handle *handle = handle_table_find(kind, value);
  if (handle)
    lose_track(handle);
  state_unlock();
}

void handles_leave(struct invocation *invocation, int result) {
  if (!invocation->is_followed)
    return;
  const struct parameters *parameters = parameters_of(invocation);
  own_calls += invocation->call->record != NULL;
  struct handle_parameter first = parameters->handles[0];
  if (invocation->freed && result != MPI_SUCCESS)
    take_back_free(first.kind, invocation->freed);
  else if (invocation->freed && !invocation->is_nested)
    note_reset(first.kind, invocation->words[first.position]);
  bool is_passed_on = invocation->is_nested && !invocation->call->record &&
                      invocation_outer(invocation->call) == invocation->id;
  for (unsigned i = 0; result == MPI_SUCCESS && i < parameters->handle_count; i++) {
    struct handle_parameter parameter = parameters->handles[i];
    uintptr_t variable = invocation->words[parameter.position];
    if (parameter.use < USE_COMMITS || !variable || (parameter.use == USE_SHARES && is_passed_on))
      continue;
    int64_t count = parameter.is_list ? typemap_part_count((MPI_Datatype)invocation->words[0]) : 1;
    for (int64_t item = 0; item < count; item++)
      settle_one(invocation, parameter, variable + item * handle_bytes(parameter.kind));
  }
}

void handles_lend_request(MPI_Request request) {
  if (self.locked || !freed_handles[MPIDBG_HANDLE_REQUEST])
    return;
  state_lock();
  forget(MPIDBG_HANDLE_REQUEST, HANDLE_KEY(request));
  state_unlock();
}
