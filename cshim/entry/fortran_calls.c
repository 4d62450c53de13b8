#include "entry/fortran_calls.h"

#include "base/map.h"
#include "check/outputs.h"
#include "entry/rank.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "record/observation.h"
#include "stack/module.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

_Static_assert(sizeof(struct fortran_binding) == FORTRAN_BINDING_BYTES, "as the assembly has it");

struct fortran_binding fortran_bindings[CALL_COUNT][2];

static struct map noted_lines;

/* Privately loaded libraries may each have their own, as serial MUMPS has beside a real MPI. */
static RARE void *resolve(struct fortran_binding *binding, unsigned id, bool is_f08, uintptr_t pc,
                          bool *is_real) {
  char call[CALL_NAME_BYTES], name[CALL_NAME_BYTES + sizeof "_f08_"];
  int saved_errno = errno;
  call_name(id, call);
  snprintf(name, sizeof name, "%s%s", call, is_f08 ? "_f08_" : "_");
  for (char *letter = name; *letter; letter++)
    *letter = (char)(isupper(*letter) ? *letter - 'A' + 'a' : *letter);
  void *next = dlsym(RTLD_NEXT, name);
  struct range callers = next ? (struct range){0, INT64_MAX} : module_segment((void *)pc);
  if (!next && !(next = binding_in_scope_of((void *)pc, name)))
    next = rank_resolve(&(void *){NULL}, name);
  *is_real = binding_in_scope_of(next, "PMPI_Init");
  void *first = NULL;
  if (__atomic_compare_exchange_n(&binding->next, &first, next, false, __ATOMIC_SEQ_CST,
                                  __ATOMIC_SEQ_CST) ||
      first == next) {
    binding->is_real = *is_real;
    binding->callers = callers;
  }
  errno = saved_errno;
  return next;
}

static enum mpidbg_target ierror_target(const struct invocation *invocation) {
  const struct parameters *parameters = parameters_of(invocation);
  uintptr_t ierror = invocation->words[parameters->count];
  for (unsigned i = 0; i < parameters->output_count; i++)
    if (parameters->outputs[i].fortran_bytes &&
        invocation->words[parameters->outputs[i].position] == ierror)
      return MPIDBG_TARGET_RESULT;
  for (unsigned i = 0; i < parameters->handle_count; i++)
    if (parameters->handles[i].use >= USE_FREES &&
        invocation->words[parameters->handles[i].position] == ierror)
      return MPIDBG_TARGET_RESULT;
  return output_target(ierror);
}

static void note_ierror(struct invocation *invocation) {
  const struct parameters *parameters = parameters_of(invocation);
  struct mpidbg_observation seen = {
      .kind = MPIDBG_OBSERVED_FORTRAN_CALL,
      .site = invocation_site(invocation),
      .posted.call = invocation->id,
      .details.fortran_call = {parameters->count - parameters->fortran_first,
                               ierror_target(invocation)},
  };
  if (observation_has_room(seen.kind))
    observation_replace(0, &seen);
  else
    note_gap(MPIDBG_GAP_OUTPUTS);
}

/* Where the program has a variable for a length, that may grow. */
static bool has_arrays(const struct parameters *parameters) {
  for (unsigned i = 0; i < parameters->output_count; i++)
    if (parameters->outputs[i].count >= 0 && parameters->outputs[i].fortran_bytes)
      return true;
  return false;
}

static __attribute__((noinline)) void check(struct invocation *invocation, bool is_f08) {
  uint64_t line = invocation->call->pc ^ (uint64_t)invocation->id << 48;
  int saved_errno = errno;
  bool paused = false;
  on_shim_entered(&paused);
  if (!self.stack_high)
    region_find_stack();
  state_lock();
  bool is_new = !map_get(&noted_lines, line) && map_put(&noted_lines, line, true);
  if (is_new && !is_f08)
    note_ierror(invocation);
  if (header->phase == MPIDBG_PHASE_RUNNING && (is_new || has_arrays(parameters_of(invocation))))
    outputs_check(invocation, true);
  state_unlock();
  on_shim_left(paused);
  errno = saved_errno;
}

void *fortran_call_enter(struct invocation *invocation, bool is_f08) {
  struct fortran_binding *binding = &fortran_bindings[invocation->id][is_f08];
  uintptr_t pc = invocation->call->pc;
  bool is_known = (int64_t)pc >= binding->callers.low && (int64_t)pc < binding->callers.high;
  void *next = LIKELY(is_known) ? __atomic_load_n(&binding->next, __ATOMIC_ACQUIRE) : NULL;
  bool is_real = binding->is_real;
  if (UNLIKELY(!next))
    next = resolve(binding, invocation->id, is_f08, pc, &is_real);
  bool is_init = invocation->id == CALL_Init || invocation->id == CALL_Init_thread;
  if (UNLIKELY(is_init) && !recording && is_real)
    rank_prepare_opening(true); /* or its own ierror could not be reported */
  bool is_checked = is_real && recording && level >= MPIDBG_LEVEL_CHECK;
  if (is_checked && (self.locked || invocation_outer(invocation->call)))
    return next;
  bool is_varying = is_checked && has_arrays(parameters_of(invocation));
  if (is_checked && (!is_varying || outputs_may_matter(invocation, true)))
    check(invocation, is_f08);
  if (!is_varying && next == binding->next)
    __atomic_store_n(&binding->passed[pc / sizeof pc % COUNT_OF(binding->passed)], pc,
                     __ATOMIC_RELEASE);
  return next;
}
