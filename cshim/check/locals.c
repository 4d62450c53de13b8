#include "check/locals.h"

#include "base/memory.h"
#include "record/observation.h"
#include "stack/frame_lifetime.h"
#include "stack/site.h"
#include "types/datatype.h"

enum { MOST_FOR_ONE_LINE = 256 };

/* The line that calls MPI, and the line that is running in the frame with the buffer. There are
 * only as many of these as the program's text allows, whatever lies between and beyond. */
struct key {
  uint64_t caller, holder; /* frame words */
  uint64_t role;
};

struct noted {
  struct key key;
  int64_t offset, reach; /* from the end of the frame, as the trace has it */
  uint32_t site;
  uint32_t observation;
  uint32_t next; /* with the same key */
};

static struct scratch notes;
static struct map by_key;
static uint32_t note_count;

static struct noted *noted_at(uint32_t index) { return (struct noted *)notes.data + index; }

static uint64_t hash_of(const struct key *key) {
  return hash_mix(hash_mix(key->role, key->caller), key->holder);
}

static bool matches(uint32_t index, const void *key) {
  return memcmp(&noted_at(index)->key, key, sizeof(struct key)) == 0;
}

/* The note to overwrite, or else a new one's number. 0 if there is nothing to add. */
static uint32_t place_for(const struct noted *fresh) {
  uint32_t same_site = 0;
  unsigned count = 0;
  uint32_t index = map_find(&by_key, hash_of(&fresh->key), matches, &fresh->key);
  for (; index; index = noted_at(index)->next, count++) {
    const struct noted *noted = noted_at(index);
    if (noted->reach >= fresh->reach &&
        (noted->offset == fresh->offset || noted->site == fresh->site))
      return 0;
    same_site = noted->site == fresh->site ? index : same_site;
  }
  if (same_site)
    return same_site;
  if (count < MOST_FOR_ONE_LINE && observation_has_room(MPIDBG_OBSERVED_LOCAL_BUFFER) &&
      scratch_reserve(&notes, (note_count + 2) * sizeof *fresh))
    return note_count + 1;
  note_gap(MPIDBG_GAP_LOCALS);
  return 0;
}

static void store(struct noted fresh, const struct mpidbg_observation *seen) {
  uint32_t index = place_for(&fresh); /* anew, as the lock was let go */
  if (!index)
    return;
  if (index <= note_count) {
    fresh.observation = noted_at(index)->observation;
    fresh.next = noted_at(index)->next;
  } else {
    uint32_t first = map_find(&by_key, hash_of(&fresh.key), matches, &fresh.key);
    fresh.next = first ? noted_at(first)->next : 0;
    if (first)
      noted_at(first)->next = index;
    else
      map_add(&by_key, hash_of(&fresh.key), index);
    note_count++;
  }
  fresh.observation = observation_replace(fresh.observation, seen);
  *noted_at(index) = fresh;
}

/* The reader looks for the variables in the site's frame at that depth. */
static RARE uint32_t site_in_full(const struct call *call) {
  struct stack stack;
  state_unlock();
  stack_take(&stack, call->pc);
  uint32_t site = site_with_python(site_of_whole_stack(&stack));
  state_lock();
  return site;
}

static __attribute__((noinline)) void note(const struct call *call,
                                           const struct buffer_argument *argument,
                                           const struct footprint *footprint) {
  const struct trace *trace = call->trace;
  struct scope scope = scope_of(footprint->low, trace);
  if (!scope.slot) {
    if (!trace->complete && trace->depth == MPIDBG_STACK_DEPTH - 1)
      note_gap(MPIDBG_GAP_DEEP_LOCALS);
    return;
  }
  /* A stride may be the distance between two variables. */
  if (footprint->high - footprint->low != argument->count * datatype_at(argument->datatype)->size)
    return;
  int64_t end = (int64_t)(trace->sp + trace->frames[scope.depth].sp_offset);
  uint64_t holder = scope.depth ? trace->frames[scope.depth - 1].code : trace->code;
  struct noted fresh = {{trace->code, holder, argument->role},
                        footprint->low - end,
                        footprint->high - end,
                        .site = trace->site};
  if (!place_for(&fresh))
    return;
  struct frame_bounds frame = scope_exact_frame(footprint->low, call->pc);
  struct mpidbg_observation seen =
      observation_of_call(MPIDBG_OBSERVED_LOCAL_BUFFER, call, argument->role);
  seen.details.local_buffer = (struct mpidbg_local_buffer){
      footprint->low - frame.high, footprint->high - frame.high, frame.depth};
  if (~trace->kept & ((UINT64_C(2) << frame.depth) - 1))
    seen.site = seen.posted.site = site_in_full(call);
  if (frame.high && seen.site)
    store(fresh, &seen);
  else
    note_gap(MPIDBG_GAP_LOCALS);
}

void locals_note(const struct call *call, const struct buffer_argument *argument,
                 const struct footprint *footprint) {
  uint32_t *farthest = trace_farthest(call->trace, argument->role);
  int64_t reach = footprint->high - (int64_t)call->trace->sp;
  if (LIKELY(reach <= *farthest))
    return;
  *farthest = MIN(reach, UINT32_MAX);
  note(call, argument, footprint);
}
