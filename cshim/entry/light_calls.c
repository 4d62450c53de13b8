#include "entry/light_calls.h"

#include "check/outputs.h"
#include "entry/fortran_calls.h"
#include "entry/mpi_endings.h"
#include "entry/rank.h"
#include "mpi/events.h"
#include "record/handles.h"

typedef uintptr_t word;

static void *next_definitions[CALL_COUNT * SPELLINGS]; /* of the two spellings in C */

static RARE void *resolve(unsigned id, enum spelling spelling) {
  char name[1 + CALL_NAME_BYTES] = "P";
  call_name(id, name + 1);
  return rank_resolve(&next_definitions[id * SPELLINGS + spelling],
                      name + (spelling == SPELLING_C));
}

static void copy_words(const struct entry_frame *frame, word *words, unsigned count) {
  memcpy(words, frame->registers, sizeof frame->registers);
  for (unsigned i = ARGUMENT_REGISTERS; i < count; i++)
    words[i] = frame->stack[i - ARGUMENT_REGISTERS];
}

static inline bool handles_may_matter(const struct invocation *invocation) {
  const struct parameters *parameters = parameters_of(invocation);
  for (unsigned i = 0; i < parameters->handle_count; i++) {
    struct handle_parameter handle = parameters->handles[i];
    if (handle_may_matter(handle.kind,
                          handle_in_word(handle.kind, invocation->words[handle.position])))
      return true;
  }
  return false;
}

static __attribute__((noinline)) void check(struct invocation *invocation) {
  bool paused = false;
  on_shim_entered(&paused);
  state_lock();
  on_arguments(invocation);
  state_unlock();
  on_shim_left(paused);
}

/* The trampoline jumps here with the result in the place of the first argument. */
static int finished(int result) { return result; }

/* Surplus arguments do no harm. */
static int forward(void *real, const word *w) {
  return ((int (*)(word, word, word, word, word, word, word, word, word, word, word, word))real)(
      w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11]);
}

/* Infos, and the calls without a handle, may work after MPI_Finalize. */
static bool needs_open_mpi(unsigned id) {
  return call_parameters[id].handle_count &&
         call_parameters[id].handles[0].kind != MPIDBG_HANDLE_INFO;
}

/* For a call that we have to see the end of. */
static __attribute__((noinline)) void *call_through(struct entry_frame *frame, unsigned id,
                                                    void *real) {
  word words[MOST_PARAMETERS] = {0};
  copy_words(frame, words, call_parameters[id].count);
  if (!recording) {
    uint32_t late = ending_begin_late_call(id, frame->pc);
    frame->registers[0] = forward(real, words);
    ending_end_late_call(late);
    return finished;
  }
  struct call call = {.pc = frame->pc, .return_slot = &frame->pc, .seal = ~(uintptr_t)&call};
  struct invocation invocation = {&call, words, .id = id, .is_nested = invocation_outer(&call)};
  check(&invocation);
  if (!invocation.is_nested)
    light_call = (struct light_call){&call, id};
  int result = forward(real, words);
  if (!invocation.is_nested)
    light_call = (struct light_call){0};
  bool paused = false;
  on_shim_entered(&paused);
  handles_leave(&invocation, result);
  on_shim_left(paused);
  frame->registers[0] = result;
  return finished;
}

static __attribute__((noinline)) void *dispatch_fortran(const struct entry_frame *frame,
                                                        unsigned id, bool is_f08) {
  word words[MOST_PARAMETERS + 2];
  const struct parameters *parameters = &call_parameters[id];
  copy_words(frame, words + parameters->fortran_first,
             parameters->count - parameters->fortran_first + !is_f08);
  struct call call;
  call.pc = frame->pc;
  call.record = NULL;
  return fortran_call_enter(&(struct invocation){&call, words, .id = id}, is_f08);
}

static __attribute__((noinline)) void *check_and_go(const struct entry_frame *frame, unsigned id,
                                                    void *real) {
  word words[MOST_PARAMETERS];
  struct call call;
  call.pc = frame->pc;
  call.record = NULL;
  struct invocation invocation = {&call, frame->registers, .id = id};
  if (call_parameters[id].count > ARGUMENT_REGISTERS) {
    copy_words(frame, words, call_parameters[id].count);
    invocation.words = words;
  }
  if (handles_may_matter(&invocation) || outputs_may_matter(&invocation, false))
    check(&invocation);
  return real;
}

/* Most calls only ask about a handle that is beyond suspicion, and get no further than this. */
static inline void *go(struct entry_frame *frame, unsigned id, void *real) {
  const struct parameters *parameters = &call_parameters[id];
  if (parameters->changes_handles | parameters->is_for_file)
    return call_through(frame, id, real);
  if (parameters->writes_in_c || parameters->count > ARGUMENT_REGISTERS ||
      handles_may_matter(&(struct invocation){NULL, frame->registers, .id = id}))
    return check_and_go(frame, id, real);
  return real;
}

static __attribute__((noinline)) void *go_carefully(struct entry_frame *frame, unsigned number) {
  unsigned id = number / SPELLINGS, spelling = number % SPELLINGS;
  if (spelling >= SPELLING_FORTRAN)
    return dispatch_fortran(frame, id, spelling == SPELLING_F08);
  void *real = next_definitions[number] ? next_definitions[number] : resolve(id, spelling);
  if (!recording)
    return mpidbg_state && needs_open_mpi(id) ? call_through(frame, id, real) : real;
  if (level < MPIDBG_LEVEL_CHECK || self.locked)
    return real;
  struct call here;
  if (!invocation_outer(&here))
    return go(frame, id, real);
  return call_parameters[id].changes_handles ? call_through(frame, id, real) : real;
}

void *light_dispatch(struct entry_frame *frame, unsigned number) {
  void *real = next_definitions[number];
  if (UNLIKELY(!real || !recording || self.call || light_call.call || self.locked))
    return go_carefully(frame, number);
  return level >= MPIDBG_LEVEL_CHECK ? go(frame, number / SPELLINGS, real) : real;
}
