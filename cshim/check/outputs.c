#include "check/outputs.h"

#include "base/memory.h"
#include "base/words.h"
#include "check/given_buffers.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "record/observation.h"
#include "types/datatype.h"
#include "types/footprint.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_NOTES = 8 };

THREAD_LOCAL struct output_memo output_memos[1 << OUTPUT_MEMO_BITS];

static struct map looks_by_line, notes_by_site, note_by_place;

/* The kernel adds 0 to the word, atomically. A segment may be both code and writable. */
static bool can_write(uintptr_t address) {
  uint32_t nobody = 0;
  return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0, address & -sizeof nobody,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0 ||
         errno != EFAULT;
}

enum mpidbg_target output_target(uintptr_t address) {
  if (address < FIRST_ADDRESS || address >= (uintptr_t)ADDRESS_LIMIT)
    return MPIDBG_TARGET_NOTHING;
  const struct region *region = region_of((int64_t)address);
  if (region->kind == REGION_UNKNOWN)
    return memory_is_mapped(address) ? MPIDBG_TARGET_WRITABLE : MPIDBG_TARGET_NOTHING;
  return region->writable || can_write(address) ? MPIDBG_TARGET_WRITABLE : MPIDBG_TARGET_CONSTANT;
}

/* Whether it has come no more than `most` times so far. */
static bool count_in(struct map *map, uint64_t key, uint32_t most) {
  uint32_t count = map_get(map, key);
  return count < most && map_put(map, key, count + 1);
}

/* Such as Fortran's MPI_STATUSES_IGNORE: a common block that the program shares with MPI. Or
 * MPICH's MPI_UNWEIGHTED, which points at a private variable of the library. */
static bool is_mpis_constant(uintptr_t address) {
  Dl_info found = {0}, library;
  state_unlock();
  static const char *const bindings[] = {"mpi_init_", "mpi_init_f08_", "PMPI_Init"};
  const char *name = dladdr((const void *)address, &found) ? found.dli_sname : NULL;
  bool is_mpis =
      dladdr(binding_next("PMPI_Init"), &library) && library.dli_fbase == found.dli_fbase;
  for (size_t i = 0; name && !is_mpis && i < COUNT_OF(bindings); i++)
    is_mpis = binding_in_scope_of(binding_next(bindings[i]), name);
  state_lock();
  return is_mpis;
}

static struct mpidbg_observation observation_of(enum mpidbg_observation_kind kind,
                                                struct invocation *invocation,
                                                const struct output *output, bool is_fortran) {
  const struct output_parameter *parameter = output->parameter;
  uint32_t site = invocation_site(invocation);
  struct mpidbg_operand operand = {output->address, output->count, output->bytes,
                                   .has = MPIDBG_HAS_DATA};
  unsigned first = is_fortran ? parameters_of(invocation)->fortran_first : 0;
  return (struct mpidbg_observation){
      .kind = kind,
      .site = site,
      .posted = {invocation->id, MPIDBG_ROLE_RECV, .site = site, .arguments.recv = operand},
      .details.given_output = {.output = parameter->content,
                               .position = parameter->position - first,
                               .is_filled = parameter->is_filled || invocation->written,
                               .is_fortran = is_fortran},
  };
}

static bool is_certain(struct region region) {
  if (region.kind != REGION_HEAP)
    return region.kind == REGION_STATIC && region.name;
  if (!heap_confirms((struct block){region.low, region.high - region.low}))
    return false;
  state_unlock();
  bypass_look();
  state_lock();
  return !bypass_was_seen();
}

static RARE void examine(struct invocation *invocation, const struct output *output,
                         struct region region, bool is_fortran) {
  /* Nothing tells where a device's memory is, which a buffer may be in. */
  bool is_wild = output->parameter->content < MPIDBG_OUTPUT_PACKED &&
                 output_target(output->address) != MPIDBG_TARGET_WRITABLE;
  bool is_beyond = region.kind != REGION_UNKNOWN && region.kind != REGION_STACK &&
                   (int64_t)output->address + output->bytes > region.high;
  if (!(is_wild || (is_beyond && is_certain(region))) ||
      (region.kind == REGION_STATIC && is_mpis_constant(output->address)))
    return;
  struct mpidbg_observation seen =
      observation_of(MPIDBG_OBSERVED_BAD_OUTPUT, invocation, output, is_fortran);
  struct mpidbg_given_buffer *given = &seen.details.bad_output;
  if (!is_wild) {
    given->low = region.low;
    given->high = region.high;
    given->home = region.kind == REGION_HEAP ? MPIDBG_HOME_HEAP : MPIDBG_HOME_STATIC;
  }
  observation_report_symbol(&seen, region.name);
}

static void release_surroundings(const struct mpidbg_given_buffer *given) {
  words_release(given->frames, given->frame_count * sizeof(struct mpidbg_frame));
  words_release(given->pointers, given->pointer_count * sizeof(struct mpidbg_pointer));
}

/* A variable on the stack is told by its distance from the call, as threads have their own. */
static void note(struct invocation *invocation, const struct output *output, struct region region,
                 bool is_fortran) {
  uint64_t line = (uint64_t)invocation_site(invocation) << 8 | output->parameter->position << 1 |
                  !invocation->written;
  uintptr_t base = region.kind == REGION_STACK ? (uintptr_t)invocation->call : 0;
  uint64_t place = line << 32 | (uint32_t)(output->address - base);
  uint32_t index = map_get(&note_by_place, place);
  if (index ? observation_copy(index).posted.arguments.recv.bytes >= output->bytes
            : !count_in(&notes_by_site, line, MOST_NOTES))
    return;
  if (region.kind == REGION_STATIC && is_mpis_constant(output->address))
    return;
  struct mpidbg_observation seen =
      observation_of(MPIDBG_OBSERVED_GIVEN_OUTPUT, invocation, output, is_fortran);
  struct range bytes = {(int64_t)output->address, (int64_t)output->address + output->bytes};
  if ((!index && !observation_has_room(seen.kind)) ||
      !given_add_surroundings(&seen, invocation->call->pc, 0, bytes, &region)) {
    note_gap(MPIDBG_GAP_OUTPUTS);
    return;
  }
  struct mpidbg_given_buffer old = {0};
  if (index)
    old = observation_copy(index).details.given_output;
  if ((index = observation_replace(index, &seen)))
    map_put(&note_by_place, place, index);
  release_surroundings(&old);
}

/* In bytes. Only a datatype without gaps says which of them belong to one variable. */
static int64_t element_bytes(const struct invocation *invocation, const struct output *output) {
  uint32_t index = datatype_find((MPI_Datatype)invocation->words[output->parameter->count + 1]);
  return index && datatype_private(index)->dense ? datatype_at(index)->extent : 0;
}

static __attribute__((noinline)) void check(struct invocation *invocation, struct output output,
                                            bool is_fortran) {
  enum mpidbg_output content = output.parameter->content;
  static const uint64_t ALWAYS;
  struct region region = *region_of((int64_t)output.address);
  struct witness memory = region.witness.word ? region.witness : (struct witness){&ALWAYS, 0, 0};
  *output_memo_for(output.line, output.address) =
      (struct output_memo){output.line, output.address, output.count, memory};
  if (content == MPIDBG_OUTPUT_DATA &&
      (__builtin_mul_overflow(output.bytes, element_bytes(invocation, &output), &output.bytes) ||
       output.bytes <= 0 || output.bytes >= ADDRESS_LIMIT))
    return;
  int saved_errno = errno;
  /* A look at unknown memory takes a system call, and one at a fault takes the loader's lock. */
  if ((!region.writable || (int64_t)output.address + output.bytes > region.high) &&
      count_in(&looks_by_line, output.line << 4 | output.parameter->position, MOST_NOTES))
    examine(invocation, &output, region, is_fortran);
  /* A C compiler has checked the type of a single status. */
  bool is_untyped = is_fortran || content != MPIDBG_OUTPUT_STATUS;
  if (is_untyped && (region.kind == REGION_STACK ||
                     (region.kind == REGION_STATIC && region.name && content < MPIDBG_OUTPUT_TEXT)))
    note(invocation, &output, region, is_fortran);
  errno = saved_errno;
}

void outputs_check(struct invocation *invocation, bool is_fortran) {
  struct output output;
  for (unsigned i = 0; i < parameters_of(invocation)->output_count; i++)
    if (output_at(invocation, i, is_fortran, &output) && !output_is_remembered(&output))
      check(invocation, output, is_fortran);
}

__attribute__((noinline)) void outputs_check_recorded(struct invocation invocation) {
  if (level < MPIDBG_LEVEL_CHECK)
    return;
  state_lock();
  outputs_check(&invocation, false);
  state_unlock();
}

SUBSCRIBER(outputs, on_arguments)(struct invocation *invocation) {
  if (parameters_of(invocation)->writes_in_c && !invocation->is_nested)
    outputs_check(invocation, false);
}
