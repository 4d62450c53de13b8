/* Holds what MPI writes besides messages against its memory: statuses, arrays of requests and
 * indices, names, and in Fortran every result. The bounds of a local variable are known only to
 * readers, which get its surroundings once for each stack, as they do for a buffer. */
#ifndef MPIDBG_CHECK_OUTPUTS_H
#define MPIDBG_CHECK_OUTPUTS_H

#include "base/witness.h"
#include "mpi/binding.h"
#include "mpi/invocation.h"

enum { OUTPUT_MEMO_BITS = 6, FIRST_ADDRESS = 4096 };

struct output {
  const struct output_parameter *parameter;
  uintptr_t line; /* the call's return address, and another number once the call is over */
  uintptr_t address;
  int64_t count, bytes;
};

/* An output that has been looked at. */
struct output_memo {
  uintptr_t line, address;
  int64_t count;
  struct witness memory;
};

#pragma GCC visibility push(hidden)
extern THREAD_LOCAL struct output_memo output_memos[1 << OUTPUT_MEMO_BITS];
#pragma GCC visibility pop

/* False if there is nothing to check. The small addresses are constants like MPI_STATUS_IGNORE. */
static inline __attribute__((always_inline)) bool output_at(const struct invocation *invocation,
                                                            unsigned number, bool is_fortran,
                                                            struct output *output) {
  const struct output_parameter *parameter = &parameters_of(invocation)->outputs[number];
  int64_t item_bytes = is_fortran ? parameter->fortran_bytes : parameter->item_bytes;
  uintptr_t address = invocation->words[parameter->position];
  if (!item_bytes || address < FIRST_ADDRESS || (invocation->written && parameter->is_filled))
    return false;
  int64_t count = parameter->count < 0 ? 1 : invocation->written;
  if (!count)
    count = is_fortran ? *(const MPI_Fint *)invocation->words[parameter->count]
                       : invocation_number(invocation, parameter->count);
  *output = (struct output){parameter, invocation->call->pc + !!invocation->written, address, count,
                            MIN(count, INT32_MAX) * item_bytes};
  return count > 0;
}

static inline struct output_memo *output_memo_for(uintptr_t line, uintptr_t address) {
  return &output_memos[(uint32_t)(line + address) * 0x9e3779b1U >> (32 - OUTPUT_MEMO_BITS)];
}

static inline bool output_is_remembered(const struct output *output) {
  const struct output_memo *memo = output_memo_for(output->line, output->address);
  return memo->line == output->line && memo->address == output->address &&
         output->count <= memo->count && witness_holds(&memo->memory);
}

/* Without the lock. If not, the call has had these outputs lately. */
static inline __attribute__((always_inline)) bool
outputs_may_matter(const struct invocation *invocation, bool is_fortran) {
  struct output output;
#pragma GCC unroll 4
  for (unsigned i = 0; i < parameters_of(invocation)->output_count; i++)
    if (output_at(invocation, i, is_fortran, &output) && UNLIKELY(!output_is_remembered(&output)))
      return true;
  return false;
}

/* For an outermost call, with the lock, which it may let go of. In Fortran, the words are the
 * addresses of the arguments, at their positions in C. */
void outputs_check(struct invocation *invocation, bool is_fortran);

/* The same for a call that is wrapped by hand, once it has been recorded. Takes the lock itself. */
void outputs_check_recorded(struct invocation invocation);

/* With all the call's arguments as words. The first list is only for the test, so that it need not
 * be stored. */
#define OUTPUTS_CHECK_AS(call, name, count, ...)                                                   \
  do {                                                                                             \
    if (UNLIKELY(outputs_may_matter(&(struct invocation){call, (const uintptr_t[]){__VA_ARGS__},   \
                                                         .id = CALL_##name, .written = (count)},   \
                                    false)))                                                       \
      outputs_check_recorded((struct invocation){call, (const uintptr_t[]){__VA_ARGS__},           \
                                                 .id = CALL_##name, .written = (count)});          \
  } while (0)

/* Before the call. An empty poll that is repeated has the same arguments. */
#define OUTPUTS_CHECK(call, is_outermost, name, ...)                                               \
  do {                                                                                             \
    if (LIKELY(is_outermost) && !(call)->record->repeats)                                          \
      OUTPUTS_CHECK_AS(call, name, 0, __VA_ARGS__);                                                \
  } while (0)

/* After a call that has filled only so many items of its arrays. */
#define OUTPUTS_CHECK_WRITTEN(call, is_outermost, name, count, ...)                                \
  do {                                                                                             \
    if (LIKELY(is_outermost) && (count) > 1)                                                       \
      OUTPUTS_CHECK_AS(call, name, count, __VA_ARGS__);                                            \
  } while (0)

/* With the lock. */
enum mpidbg_target output_target(uintptr_t address);

#endif
