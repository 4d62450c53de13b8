/* Only the debug information knows a variable's type and size, and only the rank knows where its
 * pointers lead. So the first time that a line gives MPI a buffer, this notes the registers of each
 * frame and the pointers that lead there. Readers find the variables, and compare. */
#include "check/given_buffers.h"

#include "base/memory.h"
#include "heap/pointer_chains.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "record/buffer.h"
#include "record/observation.h"
#include "stack/python.h"
#include "stack/python_arrays.h"
#include "stack/site.h"
#include "types/signature.h"

#include <errno.h>

enum { KEY_FRAMES = 4 }; /* two of a Fortran binding, a helper, and its caller */
enum { MOST_SHAPES = 16, MOST_HELD_RUNS = 4096 };

/* There are only as many of these as the program's text allows, whatever lies further out. */
struct key {
  uint64_t codes[KEY_FRAMES]; /* frame words */
  uint64_t holder;            /* of the frame that has the buffer, if one does */
  uint64_t python_line;
  uint32_t role, region_kind;
};

struct note {
  struct key key;
  uint64_t shape;
  int64_t reach; /* on the stack, from its frame's end as the trace has it; else the count */
  uint32_t observation;
  uint32_t next; /* with the same key */
};

static struct scratch notes;
static struct map by_key;
static uint32_t note_count;

static struct note *note_at(uint32_t index) { return (struct note *)notes.data + index; }

static uint64_t hash_of(const struct key *key) {
  uint64_t words[sizeof *key / sizeof(uint64_t)];
  memcpy(words, key, sizeof words);
  return hash_words(words, COUNT_OF(words));
}

static bool matches(uint32_t index, const void *key) {
  return memcmp(&note_at(index)->key, key, sizeof(struct key)) == 0;
}

/* Equal for datatypes that suit the same variables, as those of a line that makes one each time. */
static uint64_t shape_of(uint32_t index) {
  const struct mpidbg_datatype *datatype = datatype_at(index);
  uint64_t form = datatype_private(index)->dense + 2 * datatype_private(index)->scattered;
  return hash_mix(signature_hash(datatype->signature) + form,
                  datatype->fields ? datatype->extent : 0);
}

/* The note with that key and shape, or 0. `others` counts those with the key alone. */
static uint32_t find(const struct note *sought, unsigned *others) {
  uint32_t index = map_find(&by_key, hash_of(&sought->key), matches, &sought->key);
  for (*others = 0; index && note_at(index)->shape != sought->shape; ++*others)
    index = note_at(index)->next;
  return index;
}

/* Before its observation, so that another thread leaves the line alone while the lock is let go. */
static uint32_t add(struct note fresh) {
  if (!observation_has_room(MPIDBG_OBSERVED_GIVEN_BUFFER) ||
      !scratch_reserve(&notes, (note_count + 2) * sizeof fresh))
    return 0;
  uint32_t first = map_find(&by_key, hash_of(&fresh.key), matches, &fresh.key);
  if (first) {
    fresh.next = note_at(first)->next;
    note_at(first)->next = note_count + 1;
  } else if (!map_add(&by_key, hash_of(&fresh.key), note_count + 1)) {
    return 0;
  }
  *note_at(++note_count) = fresh;
  return note_count;
}

static struct mpidbg_operand *operand_in(struct mpidbg_observation *seen) {
  struct mpidbg_arguments *arguments = &seen->posted.arguments;
  return seen->posted.role == MPIDBG_ROLE_SEND ? &arguments->send : &arguments->recv;
}

/* In a collective, the buffer may be just one block of the operand. */
static struct mpidbg_observation observation_for(const struct call *call,
                                                 const struct buffer_argument *argument) {
  struct mpidbg_observation seen =
      observation_of_call(MPIDBG_OBSERVED_GIVEN_BUFFER, call, argument->role);
  struct mpidbg_operand *operand = operand_in(&seen);
  operand->address = argument->address;
  operand->count = argument->count;
  operand->datatype = datatype_at(argument->datatype)->id;
  operand->bytes = argument->count * datatype_at(argument->datatype)->size;
  operand->has |= MPIDBG_HAS_DATA;
  return seen;
}

static bool add_array(struct mpidbg_observation *seen, uintptr_t address) {
  struct python_array array;
  if (!python_array_given(address, &array))
    return false;
  seen->kind = MPIDBG_OBSERVED_GIVEN_ARRAY;
  seen->details.given_array = (struct mpidbg_given_array){
      .shape = words_store(array.shape, array.axes * sizeof *array.shape),
      .axes = array.axes,
      .type_code = array.type_code,
      .orders = array.orders,
      .is_listed = array.is_listed,
  };
  return true;
}

/* Readers pair each frame with that of the site, so the site must lack none. */
static uint32_t site_if_whole(const struct call *call) {
  return ~call->trace->kept & ((UINT64_C(2) << call->trace->depth) - 1) ? 0 : call->record->site;
}

static uint32_t site_with_every_frame(uintptr_t pc) {
  struct stack stack;
  stack_take(&stack, pc);
  return site_with_python(site_of_whole_stack(&stack));
}

static enum mpidbg_home home_in(const struct region *region) {
  if (region->kind == REGION_STATIC)
    return region->name ? MPIDBG_HOME_STATIC : MPIDBG_HOME_UNKNOWN;
  return region->kind == REGION_HEAP ? MPIDBG_HOME_HEAP : MPIDBG_HOME_UNKNOWN;
}

bool given_add_surroundings(struct mpidbg_observation *seen, uintptr_t pc, uint32_t site,
                            struct range bytes, const struct region *region) {
  struct mpidbg_given_buffer *given = &seen->details.given_buffer;
  struct mpidbg_frame frames[MPIDBG_STACK_DEPTH];
  state_unlock();
  unsigned depth = stack_take_registers(frames, pc);
  seen->site = seen->posted.site = site ? site : site_with_every_frame(pc);
  state_lock();
  given->low = region->low;
  given->high = region->high;
  given->home = home_in(region);
  for (unsigned i = 0; region->kind == REGION_STACK && i + 1 < depth; i++)
    if ((int64_t)frames[i].sp <= bytes.low && bytes.low < (int64_t)frames[i + 1].sp) {
      given->low = (int64_t)frames[i].sp;
      given->high = (int64_t)frames[i + 1].sp;
      given->home = MPIDBG_HOME_STACK;
    }
  if (!seen->site || given->home == MPIDBG_HOME_UNKNOWN)
    return seen->site;
  const struct mpidbg_pointer *pointers = NULL;
  struct range target = {given->low, bytes.low + 1};
  given->pointer_count = pointer_chains_to(target, bytes.high, frames, depth, &pointers);
  given->pointers = words_store(pointers, given->pointer_count * sizeof *pointers);
  given->frame_count = depth;
  given->frames = words_store(frames, depth * sizeof *frames);
  return given->pointers && given->frames;
}

static RARE void note_first(struct note fresh, const struct call *call,
                            const struct buffer_argument *argument,
                            const struct footprint *footprint, struct region region) {
  int saved_errno = errno;
  uint32_t index = add(fresh);
  struct mpidbg_observation seen = observation_for(call, argument);
  if (index && datatype_at(argument->datatype)->run_count <= MOST_HELD_RUNS)
    datatype_hold(argument->datatype); /* the reader needs its layout, long after it is freed */
  if (index && (add_array(&seen, argument->address) ||
                given_add_surroundings(&seen, call->pc, site_if_whole(call),
                                       (struct range){footprint->low, footprint->high}, &region)))
    note_at(index)->observation = observation_replace(0, &seen);
  else
    note_gap(MPIDBG_GAP_LOCALS);
  errno = saved_errno;
}

/* The pointers were those of the first buffer, so a later one adds only how far it reaches. */
static RARE void note_farther(uint32_t observation, const struct call *call,
                              const struct buffer_argument *argument,
                              const struct footprint *footprint, struct region region) {
  struct frame_bounds frame = {0};
  if (argument->on_stack && !datatype_private(argument->datatype)->scattered)
    frame = scope_exact_frame(footprint->low, call->pc);
  struct mpidbg_observation seen = observation_copy(observation);
  struct mpidbg_operand *operand = operand_in(&seen);
  if (seen.kind != MPIDBG_OBSERVED_GIVEN_BUFFER)
    return;
  struct mpidbg_given_buffer *given = &seen.details.given_buffer;
  struct range home = argument->on_stack ? (struct range){frame.low, frame.high}
                                         : (struct range){region.low, region.high};
  if (home.high - home.low != given->high - given->low)
    return; /* another block, or a frame that is aligned otherwise */
  int64_t shift = frame.high ? given->high - frame.high : 0;
  if (operand->address == argument->address + shift &&
      operand->datatype == datatype_at(argument->datatype)->id) {
    operand->count = MAX(operand->count, argument->count);
    operand->bytes = operand->count * datatype_at(argument->datatype)->size;
  } else if (frame.high && given->home == MPIDBG_HOME_STACK) {
    given->later_start = footprint->low + shift;
    given->later_end = footprint->high + shift;
  } else {
    return;
  }
  observation_replace(observation, &seen);
}

static uint64_t code_at(const struct trace *trace, unsigned depth) {
  if (!depth)
    return trace->code;
  return depth <= trace->depth ? trace->frames[depth - 1].code : 0;
}

static __attribute__((noinline)) void note(const struct call *call,
                                           const struct buffer_argument *argument,
                                           const struct footprint *footprint,
                                           const struct region *region) {
  const struct trace *trace = call->trace;
  struct note fresh = {
      .key = {.python_line = python_present ? site_line(call->record->site) : 0,
              .role = argument->role,
              .region_kind = region->kind},
      .shape = shape_of(argument->datatype),
      .reach = argument->count,
  };
  for (unsigned i = 0; i < KEY_FRAMES; i++)
    fresh.key.codes[i] = code_at(trace, i);
  if (argument->on_stack) {
    struct scope scope = scope_of(footprint->low, trace);
    if (!scope.slot) {
      if (!trace->complete && trace->depth == MPIDBG_STACK_DEPTH - 1)
        note_gap(MPIDBG_GAP_DEEP_LOCALS);
      return;
    }
    fresh.key.holder = code_at(trace, scope.depth);
    fresh.reach = footprint->high - (int64_t)(trace->sp + trace->frames[scope.depth].sp_offset);
  }
  unsigned others = 0;
  uint32_t index = find(&fresh, &others);
  if (!index && others >= MOST_SHAPES) {
    note_gap(MPIDBG_GAP_SHAPES);
  } else if (!index) {
    note_first(fresh, call, argument, footprint, *region);
  } else if (fresh.reach > note_at(index)->reach && note_at(index)->observation) {
    note_at(index)->reach = fresh.reach;
    note_farther(note_at(index)->observation, call, argument, footprint, *region);
  }
}

SUBSCRIBER(given_buffers, on_buffer_given)
(const struct call *call, struct buffer_argument *argument, const struct footprint *footprint,
 const struct region *region) {
  struct trace_buffer *latest = trace_buffer(call->trace, argument->role);
  uint32_t datatype = datatype_at(argument->datatype)->id;
  int64_t reach = argument->on_stack ? footprint->high - (int64_t)call->trace->sp : argument->count;
  /* All the lines of a Python program have one trace. */
  if (LIKELY(datatype == latest->datatype && region->kind == latest->region_kind &&
             reach <= latest->reach && !python_present))
    return;
  *latest = (struct trace_buffer){reach, datatype, region->kind};
  note(call, argument, footprint, region);
}

SUBSCRIBER(given_buffers, on_memory_exposed)
(const struct call *call, struct buffer_argument *argument, const struct footprint *footprint,
 const struct region *region) {
  if (argument->on_stack) /* its bytes have no type, so only its size matters */
    note(call, argument, footprint, region);
}
